// The recording clock: the CPU's own timer where the kernel trusts it, else the monotonic clock.
#pragma once

#include <ctime>

#include "format/clocks.h"

namespace lagline::recorder {

[[gnu::visibility("hidden")]] extern bool cpu_timer_in_use;

using format::clock_ns;
using format::monotonic_ns;
using format::read_cpu_timer;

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
