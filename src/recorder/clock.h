// The recording clock: the CPU's own timer where the kernel trusts it, else the monotonic clock.
#pragma once

#include <ctime>

#include "format/block.h"

namespace lagline::recorder {

[[gnu::visibility("hidden")]] extern bool cpu_timer_in_use;

int64_t clock_ns(clockid_t clock);
int64_t monotonic_ns();
/// Of any thread of this process; -1 if it is gone.
int64_t thread_cpu_ns(int32_t tid);

[[gnu::always_inline]] inline format::Time read_cpu_timer() {
#if defined(__x86_64__)
  return static_cast<format::Time>(__builtin_ia32_rdtsc());
#elif defined(__aarch64__)
  format::Time value;
  asm volatile("mrs %0, cntvct_el0" : "=r"(value));
  return value;
#else
  return 0;
#endif
}

/// The time that records carry. Valid after start().
[[gnu::always_inline]] inline format::Time ticks() {
  return __builtin_expect(cpu_timer_in_use, true) ? read_cpu_timer() : monotonic_ns();
}

/// Picks the clock and returns its name.
const char* choose_clock(bool allow_cpu_timer);
format::ClockReading read_clocks();
/// Learns the rate from a second reading, at least 0.1 ms after the first, and returns that
/// reading.
format::ClockReading calibrate_clock(format::ClockReading earlier);

/// Good to about a percent: for thresholds, not for figures.
format::Time ticks_for_ns(int64_t ns);
int64_t ns_for_ticks(format::Time time);

}  // namespace lagline::recorder
