#include "observer/process_clock.h"

#include <cstdlib>

#include "format/live_mapping.h"
#include "format/timer_choice.h"

namespace lagline::observer {
namespace {

int64_t kernel_unix_offset_ns() {
  return format::offset_from_monotonic_ns([] { return format::kernel_clock_ns(CLOCK_REALTIME); });
}

int64_t time_namespace_offset_ns() {
  char buffer[128];
  std::string_view line =
      format::after(format::read_start("/proc/self/timens_offsets", buffer), "monotonic");
  while (line.starts_with(' ')) line.remove_prefix(1);
  const int64_t sign = line.starts_with('-') ? -1 : 1;
  if (sign < 0) line.remove_prefix(1);
  return sign * format::number_at(line) * 1'000'000'000 + format::number_at(line, 1);
}

}  // namespace

int64_t perf_clock_ns() {
  static const int64_t offset_ns = time_namespace_offset_ns();
  return format::kernel_clock_ns(CLOCK_MONOTONIC) - offset_ns;
}

ProcessClock::ProcessClock(const format::Live& live)
    : live_(live),
      is_cpu_timer_(format::text_in(live.process.clock) != format::kMonotonicTimer),
      is_foreign_(is_cpu_timer_ && format::text_in(live.process.clock) != format::kCpuTimer),
      ticks_per_ns_(live.process.ticks_per_ns),
      ahead_ns_(kernel_unix_offset_ns() - live.process.kernel_unix_offset_ns) {
  // Less is the error of the readings.
  constexpr int64_t kLeastDifferenceNs = 20'000;
  if (std::abs(ahead_ns_) < kLeastDifferenceNs) ahead_ns_ = 0;
  follow_perf_clock();
  rate_base_ = perf_;
}

format::ClockReading ProcessClock::read() const {
  if (is_foreign_) return live_.own_reading();
  if (!is_cpu_timer_) {
    const int64_t now_ns = monotonic_ns();
    return {now_ns, now_ns};
  }
  return format::read_together([] { return format::read_cpu_timer(); },
                               [this] { return monotonic_ns(); });
}

int64_t ProcessClock::follow_perf_clock() {
  constexpr int64_t kShortestSpanNs = 2'000'000;
  perf_ = format::read_together([this] { return ticks(); }, perf_clock_ns);
  const int64_t span_ns = perf_.monotonic_ns - rate_base_.monotonic_ns;
  if (rate_base_.ticks != 0 && span_ns >= kShortestSpanNs && perf_.ticks > rate_base_.ticks) {
    ticks_per_ns_ = static_cast<double>(perf_.ticks - rate_base_.ticks) / span_ns;
    // The rate changes as the kernel's clock is steered.
    if (span_ns >= format::kSliceNs / 2) rate_base_ = perf_;
  }
  return perf_.monotonic_ns;
}

void fill_in_clocks(format::LiveProcess& process, bool allow_cpu_timer) {
  // The process may come to count in its own mapping yet, and then chooses the same timer.
  static const bool is_trusted = format::kernel_trusts_cpu_timer();
  const auto read = [] {
    return format::read_together([] { return format::read_cpu_timer(); }, format::monotonic_ns);
  };
  static const format::ClockReading first = read();
  const bool is_cpu_timer = allow_cpu_timer && is_trusted;
  constexpr int64_t kShortestSpanNs = 100'000;
  format::ClockReading now = read();
  while (now.monotonic_ns - first.monotonic_ns < kShortestSpanNs) now = read();
  process.clock =
      format::Text<12>("%s", is_cpu_timer ? format::kCpuTimer : format::kMonotonicTimer);
  process.start = {is_cpu_timer ? now.ticks : now.monotonic_ns, now.monotonic_ns};
  process.ticks_per_ns = is_cpu_timer ? static_cast<double>(now.ticks - first.ticks) /
                                            (now.monotonic_ns - first.monotonic_ns)
                                      : 1;
  process.unix_offset_ns =
      format::offset_from_monotonic_ns([] { return format::clock_ns(CLOCK_REALTIME); });
  process.kernel_unix_offset_ns = kernel_unix_offset_ns();
}

int64_t process_cpu_ns(int32_t pid) {
  // The kernel's name for that clock, as clock_getcpuclockid makes it.
  return format::kernel_clock_ns(static_cast<int>(~static_cast<uint32_t>(pid) << 3 | 2));
}

}  // namespace lagline::observer
