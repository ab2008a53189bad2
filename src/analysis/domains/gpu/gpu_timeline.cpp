#include "analysis/domains/gpu/gpu_timeline.h"

namespace lagline::analysis {
namespace {

/// Nearly half an hour at the recorded resolution.
constexpr size_t kMostGpuIntervals = 16384;
/// Rows beyond these join class 0.
constexpr size_t kMostGpuRows = 128;

void join_row(GpuInterval& interval, GpuRow row) {
  auto kept = std::ranges::find(interval.rows, row.gpu_class, &GpuRow::gpu_class);
  if (kept == interval.rows.end()) {
    if (interval.rows.size() < kMostGpuRows || row.gpu_class == 0) {
      return interval.rows.push_back(row);
    }
    row.gpu_class = 0;
    return join_row(interval, row);
  }
  kept->count += row.count;
  kept->time_s += row.time_s;
  kept->queued_s += row.queued_s;
  kept->bytes += row.bytes;
}

void join_interval(GpuInterval& interval, const GpuInterval& next) {
  interval.end_s = next.end_s;
  interval.busy_s += next.busy_s;
  interval.queued_s += next.queued_s;
  interval.starved_s += next.starved_s;
  interval.unseen_s += next.unseen_s;
  interval.communication_s += next.communication_s;
  for (const GpuRow& row : next.rows) join_row(interval, row);
}

bool same_conditions(const GpuReading& left, const GpuReading& right) {
  return left.throttle == right.throttle && left.neighbours == right.neighbours &&
         right.neighbour_percent <= std::max(left.neighbour_percent, 0);
}

}  // namespace

void GpuTimeline::add_slice(const GpuInterval& slice) {
  if (!intervals_.empty() && intervals_.back().end_s - intervals_.back().begin_s < shortest_s_) {
    return join_interval(intervals_.back(), slice);
  }
  if (intervals_.size() == kMostGpuIntervals) {
    std::vector<GpuInterval> joined;
    for (size_t i = 0; i < intervals_.size(); i += 2) {
      join_interval(joined.emplace_back(std::move(intervals_[i])), intervals_[i + 1]);
    }
    intervals_ = std::move(joined);
    shortest_s_ = 0.9 * (intervals_.back().end_s - intervals_.front().begin_s) / intervals_.size();
  }
  intervals_.push_back(slice);
}

void GpuTimeline::add_row(const GpuRow& row) {
  if (!intervals_.empty()) join_row(intervals_.back(), row);
}

void GpuTimeline::add_reading(GpuReading reading) {
  if (!readings_.empty()) {
    const GpuReading& last = readings_.back();
    if (reading.time_s < last.time_s) return;
    if (reading.time_s - last.time_s < shortest_s_ / 2 && same_conditions(last, reading)) return;
  }
  readings_.push_back(std::move(reading));
}

std::span<const GpuReading> GpuTimeline::readings(double from_s, double to_s) const {
  const auto first = std::ranges::lower_bound(readings_, from_s, {}, &GpuReading::time_s);
  return {first, std::ranges::upper_bound(first, readings_.end(), to_s, {}, &GpuReading::time_s)};
}

}  // namespace lagline::analysis
