// What the witnesses cost a rank: the speed probe on its own thread, and the helper thread.
//
// Usage: lagline run -q -- witness_cost [SECONDS]
// It marks a region every 50 us or so, and so gets the probe as often as any program can.
#include <lagline/regions.h>
#include <sched.h>

#include <cstdio>
#include <cstdlib>
#include <ctime>

#include "recorder/speed_probe.h"

namespace lagline::recorder {

bool cpu_timer_in_use = true;

}  // namespace lagline::recorder

namespace {

double seconds(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return now.tv_sec + now.tv_nsec * 1e-9;
}

double other_threads_s() {
  return seconds(CLOCK_PROCESS_CPUTIME_ID) - seconds(CLOCK_THREAD_CPUTIME_ID);
}

void work(double wall_s) {
  for (const double end = seconds(CLOCK_MONOTONIC) + wall_s; seconds(CLOCK_MONOTONIC) < end;) {
    const lagline::ScopedRegion region("work");
    for (const double until = seconds(CLOCK_MONOTONIC) + 50e-6; seconds(CLOCK_MONOTONIC) < until;) {
    }
  }
}

double probe_s() {
  constexpr int kRepeats = 20'000;
  const double start = seconds(CLOCK_THREAD_CPUTIME_ID);
  for (int i = 0; i < kRepeats; ++i) lagline::recorder::time_speed_probe();
  return (seconds(CLOCK_THREAD_CPUTIME_ID) - start) / kRepeats;
}

}  // namespace

int main(int count, char** words) {
  const double wall_s = count > 1 ? std::strtod(words[1], nullptr) : 10;
  // As under a launcher that binds ranks, the helper shares the rank's core.
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  sched_setaffinity(0, sizeof one, &one);

  work(0.5);
  const double helper_before_s = other_threads_s();
  work(wall_s);
  const double helper = (other_threads_s() - helper_before_s) / wall_s;
  const double probe = probe_s() / (lagline::recorder::kProbePeriodNs * 1e-9);
  std::printf("speed probe %.3f%%, helper thread with slicing and writing %.3f%%, in all %.3f%%\n",
              100 * probe, 100 * helper, 100 * (probe + helper));
  return 0;
}
