// The clocks of a recording: the CPU's own timer where the kernel trusts it, else the monotonic
// clock. A process and its observer read them alike.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <ctime>

#include "format/block.h"

namespace lagline::format {

/// As the C library gives it. -1 if there is none such.
inline int64_t clock_ns(clockid_t clock) {
  timespec now{};
  return clock_gettime(clock, &now) == 0 ? now.tv_sec * 1'000'000'000 + now.tv_nsec : -1;
}

inline int64_t monotonic_ns() { return clock_ns(CLOCK_MONOTONIC); }

/// What so many readings of a clock take, at best. A single one may take less than a tick.
Time time_of_readings(int readings, int attempts, auto read) {
  Time best = INT64_MAX;
  for (int attempt = 0; attempt < attempts; ++attempt) {
    const Time begin = read();
    Time end = begin;
    for (int i = 0; i < readings; ++i) end = read();
    best = std::min(best, end - begin);
  }
  return best;
}

/// How long ago a process began, to within 10 ms. 0 if that is not known.
inline int64_t age_ns(uint64_t start_jiffies) {
  const auto born_ns = static_cast<int64_t>(start_jiffies * (1'000'000'000 / sysconf(_SC_CLK_TCK)));
  return born_ns > 0 ? std::max<int64_t>(clock_ns(CLOCK_BOOTTIME) - born_ns, 0) : 0;
}

[[gnu::always_inline]] inline Time read_cpu_timer() {
#if defined(__x86_64__)
  return static_cast<Time>(__builtin_ia32_rdtsc());
#elif defined(__aarch64__)
  Time value;
  asm volatile("mrs %0, cntvct_el0" : "=r"(value));
  return value;
#else
  return 0;
#endif
}

/// Two clocks at one moment, as `ticks` and `monotonic_ns`. It is the tightest of a few tries, in
/// case one is interrupted.
ClockReading read_together(auto first, auto second) {
  ClockReading best;
  int64_t best_spread = INT64_MAX;
  for (int attempt = 0; attempt < 4; ++attempt) {
    const int64_t before = first();
    const int64_t other = second();
    const int64_t spread = first() - before;
    if (spread < best_spread) {
      best = {before + spread / 2, other};
      best_spread = spread;
    }
  }
  return best;
}

/// How far another clock is ahead of the monotonic one.
int64_t offset_from_monotonic_ns(auto clock) {
  const ClockReading both = read_together(monotonic_ns, clock);
  return both.monotonic_ns - both.ticks;
}

}  // namespace lagline::format
