#include "recorder/own_cost.h"

#include <algorithm>

#include "format/system_files.h"
#include "recorder/helper.h"
#include "recorder/perf_events.h"
#include "recorder/thread_details.h"

namespace lagline::recorder {
namespace {

/// The best of a few tries leaves out interrupts.
int64_t time_the_timer_ps() {
  constexpr int kReadings = 32;
  Time best = INT64_MAX;
  for (int attempt = 0; attempt < 4; ++attempt) {
    const Time begin = ticks();
    Time end = begin;
    for (int i = 0; i < kReadings; ++i) end = ticks();
    best = std::min(best, end - begin);
  }
  return ns_for_ticks(best * 1000 / kReadings);
}

/// What a sample's interrupt takes, which differs tenfold between machines; 0 if unknown. This
/// thread has itself interrupted three times, and takes the second longest pause.
int64_t time_an_interrupt_ns() {
  constexpr int64_t kPeriodNs = 150'000;
  const int event = open_ring_event(0, false, kPeriodNs);
  if (event < 0) return 0;
  Time longest = 0;
  Time second = 0;
  for (Time last = ticks(), end = last + ticks_for_ns(7 * kPeriodNs / 2); last < end;) {
    const Time now = ticks();
    second = std::max(second, std::min(longest, now - last));
    longest = std::max(longest, now - last);
    last = now;
  }
  format::close_file(event);
  // Otherwise this thread was off its core.
  return ns_for_ticks(longest) < kPeriodNs ? ns_for_ticks(second) : 0;
}

}  // namespace

format::OwnCost CostMeter::measure(const Recording& recording, uint64_t samples) {
  constexpr uint64_t kSamplesToFirstTrial = 30;
  constexpr uint64_t kSamplesBetweenTrials = 1000;
  if (samples - samples_at_trial_ >=
          (samples_at_trial_ == 0 ? kSamplesToFirstTrial : kSamplesBetweenTrials) &&
      !recording.finishing) {
    samples_at_trial_ = samples;
    const int64_t interrupt_ns = time_an_interrupt_ns();
    interrupts_ns_ += interrupt_ns;
    trials_ += interrupt_ns > 0 ? 1 : 0;
  }
  format::OwnCost cost{.start_ns = recording.start_cost_ns,
                       .helper_ns = std::max<int64_t>(thread_cpu_ns(helper_tid()), 0),
                       .timer_ps = time_the_timer_ps(),
                       .interrupt_ns = interrupts_ns_ / std::max<int64_t>(trials_, 1)};
  for (uint32_t i = 0; i < recording.live->thread_count.acquire(); ++i) {
    const int64_t asides_ns = ns_for_ticks(recording.threads[i].load()->details->asides.get());
    cost.asides_ns += asides_ns;
    cost.most_asides_ns = std::max(cost.most_asides_ns, asides_ns);
  }
  return cost;
}

}  // namespace lagline::recorder
