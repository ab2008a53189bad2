// What the speed probe costs a rank. It is the one witness that runs on the rank's own thread.
#include <cstdio>

#include "recorder/speed_probe.h"

bool lagline::recorder::cpu_timer_in_use = true;

int main() {
  using namespace lagline::recorder;
  constexpr int kRepeats = 20'000;
  const int64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
  for (int i = 0; i < kRepeats; ++i) time_speed_probe();
  const double probe_ns = 1.0 * (clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns) / kRepeats;
  std::printf("speed probe %.3f%%\n", 100 * probe_ns / kProbePeriodNs);
  return 0;
}
