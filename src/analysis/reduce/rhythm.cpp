#include "analysis/reduce/rhythm.h"

#include <numeric>

#include "analysis/base/statistics.h"

namespace lagline::analysis {
namespace {

/// Beats come at a steady rate for each unit of effort while the work keeps its speed.
struct Beats {
  double effort = 0;
  double count = 0;

  double rate() const { return ratio(count, effort); }
  Beats operator+(Beats other) const { return {effort + other.effort, count + other.count}; }
  Beats operator-(Beats other) const { return {effort - other.effort, count - other.count}; }
  double likelihood() const { return count > 0 ? count * std::log(rate()) : 0; }
};

struct TimedBeats {
  double time_s = 0;
  Beats beats;
};

/// The stretch in which the beats are most surely fewer, after a steady start.
std::optional<Slowing> slowest_stretch(const std::vector<TimedBeats>& series) {
  constexpr size_t kCells = 64, kLeastQuietCells = 8, kLeastSlowCells = 4, kQuietParts = 4;
  // Six standard errors, since the best of many stretches is taken.
  constexpr double kLeastLikelihood = 18;
  constexpr double kFewestSlowBeats = 8;
  if (series.size() < 2) return std::nullopt;
  const double from_s = series.front().time_s, until_s = series.back().time_s;
  if (until_s <= from_s) return std::nullopt;
  const Axis cells{(until_s - from_s) / kCells, 0, kCells};
  std::vector<Beats> sums(kCells + 1);
  for (const auto& [time_s, beats] : series) {
    Beats& sum = sums[cells.cell_at(time_s - from_s) + 1];
    sum = sum + beats;
  }
  std::partial_sum(sums.begin(), sums.end(), sums.begin());

  double best = kLeastLikelihood;
  std::optional<Slowing> found;
  for (size_t first = kLeastQuietCells; first < kCells; ++first) {
    // A burst, such as a banner, is no rhythm.
    double least_rate = INFINITY;
    for (size_t part = 0; part < kQuietParts; ++part) {
      const Beats own = sums[first * (part + 1) / kQuietParts] - sums[first * part / kQuietParts];
      least_rate = std::min(least_rate, ratio(own.count, own.effort, INFINITY));
    }
    for (size_t end = first + kLeastSlowCells; end <= kCells; ++end) {
      const Beats slow = sums[end] - sums[first];
      const Beats quiet = sums.back() - slow;
      const double likelihood = slow.likelihood() + quiet.likelihood() - sums.back().likelihood();
      if (likelihood <= best || slow.rate() >= quiet.rate()) continue;
      best = likelihood;
      found = {from_s, from_s + cells.start_s(first), from_s + cells.start_s(end), until_s,
               ratio(quiet.rate(), slow.rate())};
      if (slow.count < kFewestSlowBeats || least_rate < quiet.rate() / 2) found.reset();
    }
  }
  return found;
}

std::vector<TimedBeats> writes_in(const std::vector<Look>& looks) {
  std::vector<TimedBeats> series;
  for (const Look& look : looks) {
    if (look.writes > 0 || !series.empty())
      series.push_back({(look.start_s + look.end_s) / 2, {look.cpu_s, look.writes}});
  }
  while (!series.empty() && series.back().beats.count == 0) series.pop_back();
  return series;
}

/// By function: its samples outside the stretch, and inside.
using Mix = std::map<uint64_t, std::array<double, 2>>;

Mix mix_of(const std::vector<FunctionSeen>& samples, const Slowing& slowing) {
  Mix mix;
  for (const auto& [time_s, function] : samples) {
    if (time_s < slowing.from_s || time_s > slowing.until_s) continue;
    ++mix[function][time_s >= slowing.start_s && time_s <= slowing.end_s ? 1 : 0];
  }
  return mix;
}

/// How much of their time the two sides spend in the same functions.
double common_share(const Mix& mix) {
  std::array<double, 2> totals = {};
  for (const auto& [function, counts] : mix)
    totals = {totals[0] + counts[0], totals[1] + counts[1]};
  double common = 0;
  for (const auto& [function, counts] : mix)
    common += std::min(ratio(counts[0], totals[0]), ratio(counts[1], totals[1]));
  return common;
}

/// The function with most of the stretch ran before it too.
bool is_same_code(const Mix& mix) {
  constexpr double kLeastShareBefore = 0.1;
  if (mix.empty()) return false;
  const auto most = std::ranges::max_element(mix, {}, [](auto& each) { return each.second[1]; });
  double outside = 0;
  for (const auto& [function, counts] : mix) outside += counts[0];
  return most->second[0] >= kLeastShareBefore * outside;
}

std::optional<Slowing> slowing_by_samples(const std::vector<FunctionSeen>& samples) {
  constexpr double kLeastCommonShare = 0.7;
  std::map<uint64_t, size_t> counts;
  for (const FunctionSeen& sample : samples) ++counts[sample.function];
  if (counts.size() < 2) return std::nullopt;
  const uint64_t hottest =
      std::ranges::max_element(counts, {}, [](auto each) { return each.second; })->first;
  std::vector<TimedBeats> series;
  for (const auto& [time_s, function] : samples) {
    if (function == hottest || !series.empty())
      series.push_back({time_s, {1, function != hottest ? 1.0 : 0}});
  }
  const std::optional<Slowing> found = slowest_stretch(series);
  if (!found) return std::nullopt;
  Mix others = mix_of(samples, *found);
  others.erase(hottest);
  return common_share(others) >= kLeastCommonShare ? found : std::nullopt;
}

}  // namespace

std::optional<Slowing> find_slowing(const std::vector<Look>& looks,
                                    const std::vector<FunctionSeen>& samples, double least_factor) {
  std::optional<Slowing> found = slowest_stretch(writes_in(looks));
  if (!found) found = slowing_by_samples(samples);
  return found && found->factor >= least_factor && is_same_code(mix_of(samples, *found))
             ? found
             : std::nullopt;
}

void add_slowing(const Slowing& slowing, Lane& lane) {
  const Axis bins = lane.axis();
  for (size_t i = bins.cell_at(slowing.from_s); i <= bins.cell_at(slowing.until_s); ++i) {
    const double inside_s =
        std::min(bins.start_s(i + 1), slowing.end_s) - std::max(bins.start_s(i), slowing.start_s);
    Bin& bin = lane.bins[i];
    const double work_s = bin.unmeasured_s();
    const double excess_s =
        work_s * std::max(0.0, inside_s) / lane.bin_s * (1 - 1 / slowing.factor);
    bin.work_s -= excess_s;
    bin.measured_s += work_s - excess_s;
    bin.sized_s += work_s - excess_s;
    bin.excess_s.of(Cause::unexplained) += excess_s;
  }
}

}  // namespace lagline::analysis
