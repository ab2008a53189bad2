#include "recorder/own_cost.h"

#include <algorithm>

#include "recorder/helper.h"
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

}  // namespace

format::OwnCost measure_own_cost(const Recording& recording) {
  format::OwnCost cost{.start_ns = recording.start_cost_ns,
                       .helper_ns = std::max<int64_t>(thread_cpu_ns(helper_tid()), 0),
                       .timer_ps = time_the_timer_ps()};
  for (uint32_t i = 0; i < recording.live->thread_count.acquire(); ++i) {
    const int64_t asides_ns = ns_for_ticks(recording.threads[i].load()->details->asides.get());
    cost.asides_ns += asides_ns;
    cost.most_asides_ns = std::max(cost.most_asides_ns, asides_ns);
  }
  return cost;
}

}  // namespace lagline::recorder
