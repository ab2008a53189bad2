#include "observer/missed_ticks.h"

#include <algorithm>
#include <utility>

namespace lagline::observer {
namespace {

/// A timer's interrupt comes this late, on a virtual machine.
constexpr int64_t kLateTickNs = 60'000;
constexpr int64_t kShortestWaitNs = 500'000;

}  // namespace

bool MissedTicks::note_tick(int64_t own_ns, int64_t period_ns) {
  const int64_t since_ns = own_ns - std::exchange(last_tick_ns_, own_ns);
  least_patience_ns_ = 0;
  return !std::exchange(was_missed_, false) || since_ns > period_ns / 2;
}

int64_t MissedTicks::take(int64_t own_ns, int64_t period_ns) {
  if (last_tick_ns_ == 0) last_tick_ns_ = own_ns;
  const int64_t missed_ns =
      std::max<int64_t>(own_ns - kLateTickNs - last_tick_ns_, 0) / period_ns * period_ns;
  last_tick_ns_ += missed_ns;
  was_missed_ |= missed_ns > 0;
  patience_ns_ = last_tick_ns_ + period_ns + kLateTickNs - own_ns;
  // A thread that is kept off its core just before its tick must not wake us again and again.
  if (missed_ns > 0) least_patience_ns_ = 0;
  if (patience_ns_ < std::max(least_patience_ns_, kShortestWaitNs)) {
    patience_ns_ = least_patience_ns_ =
        std::clamp(2 * least_patience_ns_, kShortestWaitNs, std::max(period_ns, kShortestWaitNs));
  }
  return missed_ns;
}

}  // namespace lagline::observer
