#include "observer/own_cost.h"

#include <algorithm>
#include <mutex>

#include "format/perf_events.h"
#include "observer/proc_files.h"
#include "observer/seating.h"

namespace lagline::observer {
namespace {

/// The best of a few tries leaves out interrupts.
int64_t time_the_timer_ps(const ProcessClock& clock) {
  constexpr int kReadings = 32;
  const Time best = format::time_of_readings(kReadings, 4, [&] { return clock.ticks(); });
  return clock.ns_for_ticks(best * 1000 / kReadings);
}

/// What a sample's interrupt takes, which differs tenfold between machines; 0 if unknown. This
/// thread has itself interrupted three times, and takes the second longest pause.
int64_t time_an_interrupt_ns(const ProcessClock& clock) {
  constexpr int64_t kPeriodNs = 150'000;
  const Descriptor event(format::open_ring_event(0, false, kPeriodNs));
  if (!event) return 0;
  Time longest = 0;
  Time second = 0;
  for (Time last = clock.ticks(), end = last + clock.ticks_for_ns(7 * kPeriodNs / 2); last < end;) {
    const Time now = clock.ticks();
    second = std::max(second, std::min(longest, now - last));
    longest = std::max(longest, now - last);
    last = now;
  }
  // Otherwise this thread was off its core.
  return clock.ns_for_ticks(longest) < kPeriodNs ? clock.ns_for_ticks(second) : 0;
}

/// One figure serves all processes of the host.
int64_t mean_interrupt_ns(const ProcessClock& clock, bool may_try) {
  constexpr int64_t kBetweenTrialsNs = 15'000'000'000;
  static std::mutex mutex;
  static int64_t next_trial_ns = 0;
  static int64_t trials = 0;
  static int64_t sum_ns = 0;
  const std::lock_guard lock(mutex);
  if (may_try && format::monotonic_ns() >= next_trial_ns) {
    const int64_t interrupt_ns = time_an_interrupt_ns(clock);
    next_trial_ns = format::monotonic_ns() + kBetweenTrialsNs / (interrupt_ns > 0 ? 1 : 20);
    sum_ns += interrupt_ns;
    trials += interrupt_ns > 0 ? 1 : 0;
  }
  return sum_ns / std::max<int64_t>(trials, 1);
}

}  // namespace

format::OwnCost measure_own_cost(const format::Live& live, const ProcessClock& clock,
                                 uint64_t samples, bool is_last) {
  constexpr uint64_t kSamplesToFirstTrial = 30;
  format::OwnCost cost{
      .start_ns = live.start_cost_ns.get(),
      .helper_ns = format::kernel_clock_ns(CLOCK_THREAD_CPUTIME_ID),
      .timer_ps = time_the_timer_ps(clock),
      .interrupt_ns = mean_interrupt_ns(clock, samples >= kSamplesToFirstTrial && !is_last),
      .aside_ns = Seating::cpu_time_aside_ns()};
  for (const format::LiveThread& thread : live.threads_in_use()) {
    const int64_t asides_ns = clock.ns_for_ticks(thread.asides.get());
    cost.asides_ns += asides_ns;
    cost.most_asides_ns = std::max(cost.most_asides_ns, asides_ns);
  }
  return cost;
}

}  // namespace lagline::observer
