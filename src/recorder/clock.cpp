#include "recorder/clock.h"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "format/system_files.h"

namespace lagline::recorder {

bool cpu_timer_in_use = false;

namespace {

double ticks_per_ns = 1;

/// The kernel checks that the timer is steady and agrees across CPUs, and drops it if not.
bool kernel_trusts_cpu_timer() {
  char buffer[256];
#if defined(__x86_64__)
  int access = PR_TSC_ENABLE;
  prctl(PR_GET_TSC, &access, 0L, 0L, 0L);
  const std::string_view sources = format::read_start(
      "/sys/devices/system/clocksource/clocksource0/available_clocksource", buffer);
  return access == PR_TSC_ENABLE &&
         (sources.starts_with("tsc ") || sources.find(" tsc ") != std::string_view::npos);
#elif defined(__aarch64__)
  return format::read_start("/sys/devices/system/clocksource/clocksource0/current_clocksource",
                            buffer)
      .starts_with("arch_sys_counter");
#else
  return false;
#endif
}

}  // namespace

int64_t clock_ns(clockid_t clock) {
  timespec now{};
  return clock_gettime(clock, &now) == 0 ? now.tv_sec * 1'000'000'000 + now.tv_nsec : -1;
}

int64_t monotonic_ns() { return clock_ns(CLOCK_MONOTONIC); }

int64_t thread_cpu_ns(int32_t tid) {
  // The kernel's name for another thread's CPU clock, as pthread_getcpuclockid makes it. A library
  // that fakes the time must not see it.
  const auto clock = static_cast<clockid_t>(~static_cast<uint32_t>(tid) << 3 | 6);
  timespec time{};
  if (syscall(SYS_clock_gettime, clock, &time) != 0) return -1;
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

const char* choose_clock(bool allow_cpu_timer) {
  cpu_timer_in_use = allow_cpu_timer && kernel_trusts_cpu_timer();
#if defined(__aarch64__)
  return cpu_timer_in_use ? "cntvct" : "monotonic";
#else
  return cpu_timer_in_use ? "tsc" : "monotonic";
#endif
}

format::ClockReading read_clocks() {
  if (!cpu_timer_in_use) {
    const int64_t now = monotonic_ns();
    return {now, now};
  }
  // The tightest of a few tries, in case one is interrupted.
  format::ClockReading best;
  format::Time best_spread = INT64_MAX;
  for (int attempt = 0; attempt < 4; ++attempt) {
    const format::Time before = read_cpu_timer();
    const int64_t now = monotonic_ns();
    const format::Time spread = read_cpu_timer() - before;
    if (spread < best_spread) {
      best = {before + spread / 2, now};
      best_spread = spread;
    }
  }
  return best;
}

format::ClockReading calibrate_clock(format::ClockReading earlier) {
  constexpr int64_t kShortestNs = 100'000;
  // Bounded by count too: a program may run under a frozen clock.
  constexpr int kMostTries = 10'000;
  format::ClockReading now = read_clocks();
  for (int i = 0; i < kMostTries && now.monotonic_ns - earlier.monotonic_ns < kShortestNs; ++i) {
    now = read_clocks();
  }
  if (now.monotonic_ns > earlier.monotonic_ns) {
    ticks_per_ns =
        static_cast<double>(now.ticks - earlier.ticks) / (now.monotonic_ns - earlier.monotonic_ns);
  }
  return now;
}

format::Time ticks_for_ns(int64_t ns) { return static_cast<format::Time>(ns * ticks_per_ns); }

int64_t ns_for_ticks(format::Time time) { return static_cast<int64_t>(time / ticks_per_ns); }

}  // namespace lagline::recorder
