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
  const int64_t idle_ns = StealWitness::idle_ns(*from.host, *now.host, cpus);
  return format::UnwatchedWork{.begin = from.ticks,
                               .end = now.ticks,
                               .cpu_ns = cpu_ns,
                               .had_idle_core = 2 * idle_ns > now.monotonic_ns - from.monotonic_ns};
}

}  // namespace lagline::observer
