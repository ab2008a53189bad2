#include "analysis/domains/gpu/gpu_conditions.h"

#include <fmt/format.h>

#include "analysis/base/statistics.h"

namespace lagline::analysis {
namespace {

/// Readings come about 0.1 s apart.
constexpr double kReadingSlackS = 0.15;
/// The driver's figure of a process's use comes late, and is asked for twice a second.
constexpr double kUseLagS = 1.2;
/// Clocks move by a step or two all the time.
constexpr double kLeastThrottledShare = 0.03;

std::span<const GpuReading> readings_of(const GpuTimeline& timeline, double begin_s, double end_s) {
  return timeline.readings(begin_s - kReadingSlackS, end_s + kReadingSlackS);
}

bool was_shared(const GpuTimeline& timeline, const GpuInterval& interval) {
  const auto has_neighbour = [](const GpuReading& reading) { return reading.neighbours > 0; };
  if (std::ranges::none_of(readings_of(timeline, interval.begin_s, interval.end_s),
                           has_neighbour)) {
    return false;
  }
  const auto around = timeline.readings(interval.begin_s - kUseLagS / 2, interval.end_s + kUseLagS);
  // Use is known only for a neighbour that stayed long enough to be asked about.
  if (!std::ranges::all_of(around, has_neighbour)) return true;
  int32_t most_percent = format::kNotMeasured;
  for (const GpuReading& reading : around) {
    most_percent = std::max(most_percent, reading.neighbour_percent);
  }
  return most_percent != 0;
}

/// The clock at which the device does most of its work, or better.
double usual_clock_mhz(const GpuTimeline& timeline) {
  std::vector<float> clocks;
  for (const GpuInterval& interval : timeline.intervals()) {
    if (interval.busy_s < 0.1 * (interval.end_s - interval.begin_s)) continue;
    for (const GpuReading& reading : timeline.readings(interval.begin_s, interval.end_s)) {
      if (reading.clock_mhz > 0) clocks.push_back(reading.clock_mhz);
    }
  }
  return quantile(std::move(clocks), 0.75);
}

double throttled_share_of(std::span<const GpuReading> readings, double usual_mhz) {
  double lowest_mhz = usual_mhz;
  for (const GpuReading& reading : readings) {
    if (reading.throttle != 0 && reading.clock_mhz > 0) {
      lowest_mhz = std::min<double>(lowest_mhz, reading.clock_mhz);
    }
  }
  const double share = 1 - ratio(lowest_mhz, usual_mhz, 1);
  return share >= kLeastThrottledShare ? share : 0;
}

std::string sharing_text(std::span<const GpuReading> readings) {
  int32_t most = 0;
  const GpuReading* telling = nullptr;
  for (const GpuReading& reading : readings) {
    most = std::max(most, reading.neighbours);
    if (reading.neighbour_pid != 0 &&
        (telling == nullptr || reading.neighbour_percent > telling->neighbour_percent)) {
      telling = &reading;
    }
  }
  std::string text = most > 1 ? fmt::format("{} other processes were on the GPU", most)
                              : "another process was on the GPU";
  if (telling == nullptr) return text;
  const std::string name = telling->neighbour.empty() ? "" : telling->neighbour + ", ";
  return fmt::format("{} ({}pid {})", text, name, telling->neighbour_pid);
}

std::string throttling_text(std::span<const GpuReading> readings, double usual_mhz) {
  uint32_t reasons = 0;
  for (const GpuReading& reading : readings) reasons |= reading.throttle;
  const char* reason = "a hardware slowdown";
  if ((reasons & (format::kPowerCap | format::kPowerBrake)) != 0) reason = "its power limit";
  if ((reasons & (format::kSoftwareThermal | format::kHardwareThermal)) != 0) reason = "heat";
  return fmt::format("{} took the GPU's clock from {:.0f} down to {:.0f} MHz", reason, usual_mhz,
                     usual_mhz * (1 - throttled_share_of(readings, usual_mhz)));
}

/// Calls `visit(begin_s, end_s)` for each run of intervals of which `holds` is true.
void for_each_spell(const std::vector<GpuInterval>& intervals, auto&& holds, auto&& visit) {
  for (size_t first = 0; first < intervals.size(); ++first) {
    if (!holds(first)) continue;
    size_t last = first;
    while (last + 1 < intervals.size() && holds(last + 1)) ++last;
    visit(intervals[first].begin_s, intervals[last].end_s);
    first = last;
  }
}

}  // namespace

std::vector<GpuConditions> find_gpu_conditions(const GpuTimeline& timeline,
                                               std::vector<Remark>& remarks) {
  const std::vector<GpuInterval>& intervals = timeline.intervals();
  const double usual_mhz = usual_clock_mhz(timeline);
  std::vector<GpuConditions> conditions;
  conditions.reserve(intervals.size());
  for (const GpuInterval& interval : intervals) {
    const auto readings = readings_of(timeline, interval.begin_s, interval.end_s);
    conditions.push_back({was_shared(timeline, interval), throttled_share_of(readings, usual_mhz)});
  }
  for_each_spell(
      intervals, [&](size_t index) { return conditions[index].shared; },
      [&](double begin_s, double end_s) {
        const auto readings = readings_of(timeline, begin_s, end_s);
        const int pid = readings.empty() ? 0 : readings[readings.size() / 2].neighbour_pid;
        int most = 0;
        for (const GpuReading& reading : readings) most = std::max(most, reading.neighbours);
        remarks.push_back({begin_s, end_s, Cause::gpu_shared, sharing_text(readings), pid, most});
      });
  for_each_spell(
      intervals, [&](size_t index) { return conditions[index].throttled_share > 0; },
      [&](double begin_s, double end_s) {
        remarks.push_back({begin_s, end_s, Cause::gpu_throttled,
                           throttling_text(readings_of(timeline, begin_s, end_s), usual_mhz)});
      });
  return conditions;
}

}  // namespace lagline::analysis
