#include "observer/snapshot_taker.h"

#include <algorithm>
#include <bit>

namespace lagline::observer {
namespace {

using format::kSnapshotUnitNs;
using format::kTickNs;

/// Relates a process's clock to the ticks, near one reading of it.
class TickClock {
 public:
  TickClock(const format::LiveProcess& process, const ProcessClock& clock)
      : process_(process), clock_(clock), now_(clock.read()) {}

  int64_t monotonic_ns() const { return now_.monotonic_ns; }
  int64_t unix_ns(Time time) const {
    return process_.unix_offset_ns + now_.monotonic_ns + clock_.ns_for_ticks(time - now_.ticks);
  }
  Time time_of(int64_t tick) const {
    return now_.ticks + clock_.ticks_for_ns(tick * kTickNs - unix_ns(now_.ticks));
  }
  /// The nearest time at which a thread is sure to mark its step.
  Time marked_time_of(int64_t tick) const {
    return (time_of(tick) + process_.mark_period / 2) & -process_.mark_period;
  }
  int64_t last_tick_until(Time time, uint32_t sparseness) const {
    const int64_t stride = int64_t{1} << sparseness;
    const int64_t tick = (unix_ns(time + process_.mark_period) / kTickNs) & -stride;
    return marked_time_of(tick) <= time ? tick : tick - stride;
  }

 private:
  const format::LiveProcess& process_;
  const ProcessClock& clock_;
  format::ClockReading now_;
};

/// The snapshots a second that a thread may take. The first thread has one allowance, and the
/// others share a second.
double snapshots_allowed(const format::Live& live, uint32_t thread, int64_t now_ns) {
  constexpr double kEveryTick = 1e9 / kTickNs;
  const double age_ns = now_ns - live.process.start.monotonic_ns;
  const auto others = std::ranges::count_if(
      live.threads_in_use().subspan(1),
      [](const format::LiveThread& each) { return each.has_marks.get() && !each.ended.get(); });
  return 1.1 * kEveryTick / format::thinning_at(age_ns) /
         (thread == 0 ? 1 : std::max<int64_t>(others, 1));
}

}  // namespace

void SnapshotTaker::keep_within_allowance(size_t taken, int64_t now_ns) {
  constexpr uint32_t kSparsest = 12;
  counted_ += taken;
  const double allowed = snapshots_allowed(live_, thread_, now_ns) *
                         (now_ns - std::max(counted_since_ns_, live_.process.start.monotonic_ns)) /
                         1e9;
  // Fewer say too little of the rate.
  constexpr double kFewest = 8;
  if (std::max<double>(allowed, counted_) < kFewest) return;
  if (counted_ > allowed + 1) {
    const auto halvings = std::bit_width(static_cast<uint32_t>(counted_ / (allowed + 1)));
    sparseness_ = std::min<uint32_t>(sparseness_ + halvings, kSparsest);
  } else if (2 * counted_ < allowed && sparseness_ > 0) {
    --sparseness_;
  }
  counted_ = 0;
  counted_since_ns_ = now_ns;
}

std::vector<format::Snapshots> SnapshotTaker::take(std::span<const MarkedStep> steps,
                                                   const ProcessClock& clock) {
  std::vector<format::Snapshots> records;
  if (steps.empty()) return records;
  const TickClock ticks(live_.process, clock);
  const auto units_at = [&](Time time) { return ticks.unix_ns(time) / kSnapshotUnitNs; };
  size_t taken = 0;
  int64_t last_end = 0;
  for (const MarkedStep& step : steps) {
    const int64_t tick = ticks.last_tick_until(step.end, sparseness_);
    const Time instant = ticks.marked_time_of(tick);
    if (instant <= step.since || tick <= last_tick_) continue;
    if (records.empty() || records.back().steps.full()) {
      records.push_back({thread_, ticks.time_of(tick), sparseness_});
      last_tick_ = tick;
      last_end = tick * kTickNs / kSnapshotUnitNs;
    }
    const int64_t since = units_at(step.since);
    const int64_t begin = std::max(since, units_at(step.begin));
    const int64_t end = std::max(begin, units_at(step.end));
    records.back().steps.push_back(
        {.ticks = static_cast<uint32_t>(tick - last_tick_),
         .cell = step.cell,
         .in_call = instant > step.begin,
         .hole = since - last_end,
         .gap = static_cast<uint64_t>(begin - since),
         .call = static_cast<uint64_t>(end - begin),
         .gap_preempted = static_cast<uint64_t>(step.gap_preempted_ns / kSnapshotUnitNs),
         .call_preempted = static_cast<uint64_t>(step.call_preempted_ns / kSnapshotUnitNs),
         .gap_blocked = static_cast<uint64_t>(step.gap_blocked_ns / kSnapshotUnitNs)});
    last_tick_ = tick;
    last_end = end;
    ++taken;
  }
  keep_within_allowance(taken, ticks.monotonic_ns());
  return records;
}

}  // namespace lagline::observer
