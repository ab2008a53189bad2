#include "format/timebase.h"

namespace lagline::format {

Timebase::Timebase(std::vector<ClockReading> readings) {
  std::sort(readings.begin(), readings.end(),
            [](const ClockReading& a, const ClockReading& b) { return a.ticks < b.ticks; });
  // Readings close together would turn their small errors into a large one in the rate.
  constexpr int64_t kMinSpacingNs = 50'000;
  // Under faketime, the monotonic clock shows the Unix time.
  constexpr auto kLimit = static_cast<int64_t>(4 * kLimitNs);
  for (const ClockReading& reading : readings) {
    if (reading.ticks <= 0 || reading.monotonic_ns <= 0 || reading.monotonic_ns > kLimit) continue;
    if (readings_.empty() ||
        (reading.ticks > readings_.back().ticks &&
         reading.monotonic_ns >= readings_.back().monotonic_ns + kMinSpacingNs)) {
      readings_.push_back(reading);
    }
  }
  if (readings_.size() >= 2) ns_per_tick_ = rate(readings_.front(), readings_.back());
}

void Timebase::correct(const std::function<int64_t(int64_t)>& corrected_ns) {
  for (ClockReading& reading : readings_) reading.monotonic_ns = corrected_ns(reading.monotonic_ns);
  if (readings_.size() >= 2) ns_per_tick_ = rate(readings_.front(), readings_.back());
}

double Timebase::rate(const ClockReading& from, const ClockReading& to) {
  return static_cast<double>(to.monotonic_ns - from.monotonic_ns) / (to.ticks - from.ticks);
}

Timebase::Segment Timebase::segment_at(int64_t ticks) const {
  if (readings_.empty()) return {INT64_MIN, INT64_MAX, {}, ns_per_tick_};
  const ClockReading& first = readings_.front();
  const Segment earliest{0, first.ticks, first, ns_per_tick_};
  // Forged times before tick 0 all count as that.
  if (ticks < 0) return {INT64_MIN, 0, {.monotonic_ns = earliest.instant_ns(0)}, 0};
  const auto next =
      std::upper_bound(readings_.begin(), readings_.end(), ticks,
                       [](int64_t value, const ClockReading& r) { return value < r.ticks; });
  if (next == readings_.begin()) return earliest;
  const ClockReading& base = *(next - 1);
  if (next == readings_.end()) return {base.ticks, INT64_MAX, base, ns_per_tick_};
  return {base.ticks, next->ticks, base, rate(base, *next)};
}

}  // namespace lagline::format
