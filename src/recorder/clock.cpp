#include "recorder/clock.h"

#include "format/timer_choice.h"

namespace lagline::recorder {

bool cpu_timer_in_use = false;

namespace {

double ticks_per_ns = 1;

}  // namespace

const char* choose_clock(bool allow_cpu_timer) {
  // The child of a fork has chosen already.
  cpu_timer_in_use = allow_cpu_timer && (cpu_timer_in_use || format::kernel_trusts_cpu_timer());
  return cpu_timer_in_use ? format::kCpuTimer : format::kMonotonicTimer;
}

format::ClockReading read_clocks() {
  if (!cpu_timer_in_use) {
    const int64_t now = monotonic_ns();
    return {now, now};
  }
  return format::read_together([] { return read_cpu_timer(); }, monotonic_ns);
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
