#include "analysis/derived/core_response.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace lagline::analysis {
namespace {

double dot_product(const CoreResponse::Exposure& one, const CoreResponse::Exposure& other) {
  return std::inner_product(one.begin(), one.end(), other.begin(), 0.0);
}

double probed_work_s(const ProbedRank& rank) {
  double sum_s = 0;
  for (const ProbedWork& each : rank) sum_s += each.work_s;
  return sum_s;
}

}  // namespace

void add_scaled(CoreResponse::Exposure& sum, const CoreResponse::Exposure& part, double factor) {
  for (size_t i = 0; i < sum.size(); ++i) sum[i] += factor * part[i];
}

CoreResponse::CoreResponse(std::span<const ProbedRank* const> ranks) {
  double end = -INFINITY;
  start_ = INFINITY;
  for (const ProbedRank* rank : ranks) {
    for (const ProbedWork& each : *rank) {
      start_ = std::min<double>(start_, each.log_probe);
      end = std::max<double>(end, each.log_probe);
    }
  }
  constexpr double kLeastWidth = 0.05;
  width_ = std::max(kLeastWidth, (end - start_) / kPieces);

  // Code that waits for latencies has a slope of 0, and code that fills the core one of about 2.
  // What is seen of one piece says little of those far from it.
  constexpr double kDeviationOfSlope = 0.8, kReach = 0.15;
  slopes_.fill(1);
  for (size_t i = 0; i < kPieces; ++i) {
    for (size_t j = 0; j < kPieces; ++j) {
      const double distance = width_ * (std::max(i, j) - std::min(i, j));
      covariance_[i][j] = kDeviationOfSlope * kDeviationOfSlope * std::exp(-distance / kReach);
    }
  }

  // Neighbours are compared, so that a phase of the program spoils only its two edges.
  constexpr double kDeviationOfNeighbours = 0.05;
  // A smaller one is mostly the probe's own noise, which would flatten the curve.
  constexpr double kLeastChangeOfProbe = 0.08;
  for (const ProbedRank* rank : ranks) {
    for (size_t i = 1; i < rank->size(); ++i) {
      const ProbedWork &earlier = (*rank)[i - 1], &later = (*rank)[i];
      if (!earlier.log_pace || !later.log_pace ||
          std::abs(later.log_probe - earlier.log_probe) < kLeastChangeOfProbe) {
        continue;
      }
      Exposure difference = exposure_at(later.log_probe);
      add_scaled(difference, exposure_at(earlier.log_probe), -1);
      observe(difference, *later.log_pace - *earlier.log_pace, kDeviationOfNeighbours);
    }
  }
}

void CoreResponse::learn_from(std::span<const Twins> launch) {
  struct Shift {
    Exposure exposure;
    double log_work;
    double weight_s;
  };
  std::vector<Shift> shifts;
  Shift mean{};
  double most_s = 0;
  for (const auto [before, after] : launch) {
    const double before_s = probed_work_s(*before), after_s = probed_work_s(*after);
    if (before_s <= 0 || after_s <= 0) continue;
    Shift& shift = shifts.emplace_back(
        Shift{exposure_of(*after), std::log(after_s / before_s), std::min(before_s, after_s)});
    add_scaled(shift.exposure, exposure_of(*before), -1);
    add_scaled(mean.exposure, shift.exposure, shift.weight_s);
    mean.log_work += shift.log_work * shift.weight_s;
    mean.weight_s += shift.weight_s;
    most_s = std::max(most_s, shift.weight_s);
  }
  constexpr double kDeviationOfRanks = 0.04;
  for (Shift& shift : shifts) {
    add_scaled(shift.exposure, mean.exposure, -1 / mean.weight_s);
    observe(shift.exposure, shift.log_work - mean.log_work / mean.weight_s,
            kDeviationOfRanks * most_s / shift.weight_s);
  }
}

void CoreResponse::observe(const Exposure& difference, double log_change, double deviation) {
  Exposure gain;
  for (size_t i = 0; i < kPieces; ++i) gain[i] = dot_product(covariance_[i], difference);
  const double surprise = log_change - dot_product(slopes_, difference);
  // A large surprise is mostly the program's doing, so none counts as more than three deviations.
  const double variance = std::max(dot_product(gain, difference) + deviation * deviation,
                                   surprise * surprise / (3 * 3));
  add_scaled(slopes_, gain, surprise / variance);
  for (size_t i = 0; i < kPieces; ++i) add_scaled(covariance_[i], gain, -gain[i] / variance);
}

CoreResponse::Exposure CoreResponse::exposure_at(double log_probe) const {
  Exposure exposure;
  for (size_t i = 0; i < kPieces; ++i)
    exposure[i] = std::clamp(log_probe - start_ - i * width_, 0.0, width_);
  return exposure;
}

CoreResponse::Exposure CoreResponse::exposure_of(const ProbedRank& rank) const {
  const double all_s = probed_work_s(rank);
  Exposure mean{};
  for (const ProbedWork& each : rank)
    add_scaled(mean, exposure_at(each.log_probe), each.work_s / all_s);
  return mean;
}

double CoreResponse::speed_of(const ProbedRank& rank) const {
  double done = 0;
  for (const ProbedWork& each : rank)
    done += each.work_s * std::exp(-dot_product(slopes_, exposure_at(each.log_probe)));
  return done / probed_work_s(rank);
}

double CoreResponse::doubt_s(const Exposure& exposure_s) const {
  double variance_s2 = 0, sum_s = 0;
  for (size_t i = 0; i < kPieces; ++i) {
    variance_s2 += exposure_s[i] * dot_product(covariance_[i], exposure_s);
    sum_s += exposure_s[i];
  }
  // However well the curve fits within the runs, something else may slow the probe between them.
  constexpr double kLeastDoubtOfSlope = 0.5;
  return std::hypot(2 * std::sqrt(std::max(0.0, variance_s2)), kLeastDoubtOfSlope * sum_s);
}

}  // namespace lagline::analysis
