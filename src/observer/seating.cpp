#include "observer/seating.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "format/clocks.h"

namespace lagline::observer {

namespace {

/// From Linux 6.12, a thread that asks for short turns gets its core as soon as it wakes.
void ask_for_short_turns() {
  thread_local bool has_asked = false;
  if (std::exchange(has_asked, true)) return;
  // The kernel's `sched_attr`, which older C libraries lack.
  struct {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t runtime_ns, deadline_ns, period_ns;
  } wishes{};
  if (syscall(SYS_sched_getattr, 0, &wishes, sizeof wishes, 0) != 0) return;
  wishes.runtime_ns = 300'000;
  if (wishes.policy == SCHED_OTHER) syscall(SYS_sched_setattr, 0, &wishes, 0);
}

}  // namespace

Seating::Seating() {
  sched_getaffinity(0, sizeof allowed_, &allowed_);
  for (int32_t cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &allowed_)) cpu_count_ = cpu + 1;
  }
  // The kernel cuts a mask down to what the cgroup allows.
  cpu_set_t widest;
  std::memset(&widest, 0xFF, sizeof widest);
  if (CPU_COUNT(&allowed_) == 0 || sched_setaffinity(0, sizeof widest, &widest) != 0) return;
  sched_getaffinity(0, sizeof widest, &widest);
  sched_setaffinity(0, sizeof allowed_, &allowed_);
  cpus_ = {static_cast<uint32_t>(CPU_COUNT(&allowed_)), static_cast<uint32_t>(CPU_COUNT(&widest))};
}

void Seating::take_seat(std::span<const int32_t> busy_cpus, bool shares_first) {
  constexpr int64_t kBusyForNs = 5 * format::kSliceNs;
  const int64_t now_ns = format::monotonic_ns();
  std::vector<int32_t> choices;
  for (const int32_t cpu : busy_cpus) {
    if (cpu >= CPU_SETSIZE) continue;
    busy_until_ns_[cpu] = now_ns + kBusyForNs;
    cpu_count_ = std::max(cpu_count_.load(), cpu + 1);
    choices.push_back(cpu);
  }
  cpu_set_t seats = allowed_;
  for (int32_t cpu = 0; cpu < cpu_count_; ++cpu) {
    if (busy_until_ns_[cpu] <= now_ns) continue;
    CPU_CLR(cpu, &seats);
    if (busy_cpus.empty()) choices.push_back(cpu);
  }
  if (shares_first && !busy_cpus.empty() && !choices.empty()) {
    CPU_ZERO(&seats);
    CPU_SET(choices[0], &seats);
    ask_for_short_turns();
  }
  // Moving costs as much as a look, so a thread stays for a second.
  if (CPU_COUNT(&seats) == 0 && !choices.empty()) {
    CPU_SET(choices[now_ns / 1'000'000'000 % choices.size()], &seats);
  }
  thread_local cpu_set_t taken{};
  if (CPU_COUNT(&seats) > 0 && !CPU_EQUAL(&seats, &taken)) {
    taken = seats;
    sched_setaffinity(0, sizeof seats, &seats);
  }
}

int64_t time_to_next_look_ns() {
  const int64_t soonest_ns = format::clock_ns(CLOCK_REALTIME) + format::kSliceNs / 2;
  return format::kSliceNs * 3 / 2 - soonest_ns % format::kSliceNs;
}

}  // namespace lagline::observer
