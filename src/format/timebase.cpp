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

void Timebase::add_readings_at(std::span<const int64_t> instants_ns) {
  if (readings_.empty()) return;
  std::vector<ClockReading> all = {readings_[0]};
  auto instant = instants_ns.begin();
  for (size_t i = 1; i < readings_.size(); ++i) {
    const ClockReading& from = readings_[i - 1];
    const ClockReading& to = readings_[i];
    for (; instant != instants_ns.end() && *instant < to.monotonic_ns; ++instant) {
      if (*instant <= from.monotonic_ns) continue;
      const int64_t ticks = scale(*instant - from.monotonic_ns, 1 / rate(from, to));
      if (ticks <= all.back().ticks - from.ticks || ticks >= to.ticks - from.ticks) continue;
      all.push_back({from.ticks + ticks, from.monotonic_ns + scale(ticks, rate(from, to))});
    }
    all.push_back(to);
  }
  readings_ = std::move(all);
}

void Timebase::correct(const std::function<int64_t(int64_t)>& corrected_ns,
                       std::span<const int64_t> bends_ns) {
  add_readings_at(bends_ns);
  for (ClockReading& reading : readings_) reading.monotonic_ns = corrected_ns(reading.monotonic_ns);
  if (readings_.size() >= 2) ns_per_tick_ = rate(readings_.front(), readings_.back());
}

double Timebase::rate(const ClockReading& from, const ClockReading& to) {
  return static_cast<double>(to.monotonic_ns - from.monotonic_ns) / (to.ticks - from.ticks);
}

int64_t Timebase::instant_ns(int64_t ticks) const {
  if (readings_.empty()) return duration_ns(ticks);
  ticks = std::max<int64_t>(ticks, 0);
  const auto next =
      std::upper_bound(readings_.begin(), readings_.end(), ticks,
                       [](int64_t value, const ClockReading& r) { return value < r.ticks; });
  const bool inside = next != readings_.begin() && next != readings_.end();
  const ClockReading& base = next == readings_.begin() ? *next : *(next - 1);
  return base.monotonic_ns + scale(ticks - base.ticks, inside ? rate(base, *next) : ns_per_tick_);
}

Timebase::Segment Timebase::segment_at(int64_t ticks) const {
  const auto next = std::ranges::upper_bound(readings_, ticks, {}, &ClockReading::ticks);
  if (next == readings_.begin()) return {};
  const ClockReading& base = *(next - 1);
  // Beyond the last reading, and between forged ones, times may need the limit.
  if (next == readings_.end() || next->monotonic_ns < base.monotonic_ns ||
      next->monotonic_ns - base.monotonic_ns > static_cast<int64_t>(kLimitNs)) {
    return {};
  }
  return {base, static_cast<uint64_t>(next->ticks - base.ticks), rate(base, *next)};
}

}  // namespace lagline::format
