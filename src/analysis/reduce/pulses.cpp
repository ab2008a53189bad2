#include "analysis/reduce/pulses.h"

#include <algorithm>
#include <cmath>

#include "analysis/base/statistics.h"

namespace lagline::analysis {
namespace {

constexpr size_t kLeastPulses = 4;

struct Burst {
  size_t first = 0;
  size_t end = 0;
  double amount_s = 0;
  double moment_s = 0;
};

std::vector<Burst> bursts_above(const std::vector<Interval>& series, double floor_s) {
  std::vector<Burst> bursts;
  for (size_t i = 0; i < series.size(); ++i) {
    const Interval& interval = series[i];
    if (interval.amount_s <= floor_s) continue;
    if (bursts.empty() || bursts.back().end != i) bursts.push_back({.first = i});
    Burst& burst = bursts.back();
    burst.end = i + 1;
    burst.amount_s += interval.amount_s;
    burst.moment_s += interval.amount_s * (interval.start_s + interval.end_s) / 2;
  }
  for (Burst& burst : bursts) burst.moment_s /= burst.amount_s;
  return bursts;
}

std::optional<Pulses> steady_pulses(const std::vector<Interval>& series,
                                    std::vector<Burst> bursts) {
  if (bursts.size() < kLeastPulses) return std::nullopt;
  std::vector<float> values;
  values.reserve(bursts.size());
  for (const Burst& burst : bursts) values.push_back(burst.amount_s);
  const double typical_s = median(values);
  std::erase_if(bursts, [&](const Burst& burst) {
    return burst.amount_s < typical_s / 2 || burst.amount_s > typical_s * 2;
  });
  if (bursts.size() < kLeastPulses) return std::nullopt;

  values.clear();
  for (size_t i = 1; i < bursts.size(); ++i) {
    values.push_back(bursts[i].moment_s - bursts[i - 1].moment_s);
  }
  // A burst's moment is known only to within its interval.
  const Interval& one = series[bursts[bursts.size() / 2].first];
  const double rough_s = median(values);
  const double tolerance_s = std::max(0.1 * rough_s, 1.1 * (one.end_s - one.start_s));
  Pulses pulses;
  size_t in_step = 0;
  std::vector<bool> kept(bursts.size());
  for (size_t i = 0; i < values.size(); ++i) {
    if (std::abs(values[i] - rough_s) > tolerance_s) continue;
    ++in_step;
    pulses.period_s += values[i];
    kept[i] = kept[i + 1] = true;
  }
  // Where the tolerance is wide, chance would pass a short test.
  const size_t least = tolerance_s > 0.2 * rough_s ? 3 * kLeastPulses : kLeastPulses;
  const double run_s = series.back().end_s - series.front().start_s;
  if (in_step + 1 < least || in_step < 0.8 * values.size() ||
      pulses.period_s + rough_s < 0.4 * run_s) {
    return std::nullopt;
  }
  pulses.period_s /= in_step;
  for (size_t i = 0; i < bursts.size(); ++i) {
    if (!kept[i]) continue;
    if (pulses.count++ == 0) pulses.first_s = bursts[i].moment_s;
    pulses.total_s += bursts[i].amount_s;
    for (size_t j = bursts[i].first; j < bursts[i].end; ++j) pulses.intervals.push_back(j);
  }
  return pulses;
}

}  // namespace

std::optional<Pulses> find_pulses(const std::vector<Interval>& series) {
  constexpr double kLeastAmountS = 0.002;
  std::vector<float> amounts;
  amounts.reserve(series.size());
  for (const Interval& interval : series) amounts.push_back(interval.amount_s);
  if (amounts.size() < 2 * kLeastPulses) return std::nullopt;
  std::sort(amounts.begin(), amounts.end(), std::greater<>());
  // Pulses stand clear of the background. Tries a floor below the largest few, then lower ones,
  // since a stronger disturbance may lie among them.
  const double background_s = std::max<double>(amounts[amounts.size() * 3 / 4], 0);
  const double least_s = std::max(kLeastAmountS, 3 * background_s);
  double floor_s = amounts[kLeastPulses - 1] / 4;
  for (int attempt = 0; attempt < 3 && 2 * floor_s > least_s; ++attempt) {
    if (auto pulses = steady_pulses(series, bursts_above(series, floor_s))) return pulses;
    floor_s /= 3;
  }
  return std::nullopt;
}

}  // namespace lagline::analysis
