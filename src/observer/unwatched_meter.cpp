#include "observer/unwatched_meter.h"

#include <utility>

namespace lagline::observer {

std::optional<format::UnwatchedWork> UnwatchedMeter::look(const Reading& now,
                                                          const cpu_set_t& cpus) {
  const Reading last = std::exchange(last_, now);
  const int64_t cpu_ns = now.unseen_ns - since_.unseen_ns;
  if (cpu_ns <= 0) since_ = now;
  if (cpu_ns < kBusyThreadNs) return std::nullopt;
  // A burst is not spread over the quiet time before it, nor is a trickle packed into one look.
  const Reading since = std::exchange(since_, now);
  const Reading& from = 2 * (now.unseen_ns - last.unseen_ns) >= cpu_ns ? last : since;
  // A large host is read less often than it is looked at.
  if (const int64_t span_ns = now.host->monotonic_ns - from.host->monotonic_ns; span_ns > 0)
    had_idle_core_ = 2 * StealWitness::idle_ns(*from.host, *now.host, cpus) > span_ns;
  return format::UnwatchedWork{
      .begin = from.ticks, .end = now.ticks, .cpu_ns = cpu_ns, .had_idle_core = had_idle_core_};
}

}  // namespace lagline::observer
