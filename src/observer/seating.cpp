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

/// Where the calling thread sits.
struct Seat {
  cpu_set_t cpus{};
  /// As it is until the job has made a CPU busy.
  bool is_aside = true;
  /// Its CPU time when that last changed, and until then while it was not.
  int64_t changed_ns = 0;
  int64_t shared_ns = 0;
};
thread_local Seat seat;

void move_to(const cpu_set_t& cpus, bool is_aside) {
  if (CPU_COUNT(&cpus) == 0) return;
  if (std::exchange(seat.is_aside, is_aside) != is_aside) {
    const int64_t cpu_ns = format::kernel_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    if (is_aside) seat.shared_ns += cpu_ns - seat.changed_ns;
    seat.changed_ns = cpu_ns;
  }
  if (CPU_EQUAL(&cpus, &seat.cpus)) return;
  seat.cpus = cpus;
  sched_setaffinity(0, sizeof cpus, &cpus);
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

cpu_set_t Seating::idle_cpus(int64_t now_ns) const {
  cpu_set_t cpus = allowed_;
  for (int32_t cpu = 0; cpu < cpu_count_; ++cpu) {
    if (busy_until_ns_[cpu] > now_ns) CPU_CLR(cpu, &cpus);
  }
  return cpus;
}

void Seating::step_aside() {
  if (!seat.is_aside) move_to(idle_cpus(format::monotonic_ns()), true);
}

int64_t Seating::cpu_time_aside_ns() {
  return (seat.is_aside ? format::kernel_clock_ns(CLOCK_THREAD_CPUTIME_ID) : seat.changed_ns) -
         seat.shared_ns;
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
  cpu_set_t seats = idle_cpus(now_ns);
  const bool shares = shares_first && !choices.empty();
  if (CPU_COUNT(&seats) > 0 && !shares) return move_to(seats, true);
  for (int32_t cpu = 0; busy_cpus.empty() && cpu < cpu_count_; ++cpu) {
    if (busy_until_ns_[cpu] > now_ns) choices.push_back(cpu);
  }
  if (choices.empty()) return;
  if (shares) ask_for_short_turns();
  CPU_ZERO(&seats);
  // Moving costs as much as a look, so a thread stays for a second.
  CPU_SET(choices[shares ? 0 : now_ns / 1'000'000'000 % choices.size()], &seats);
  move_to(seats, false);
}

int64_t time_to_next_look_ns() {
  const int64_t soonest_ns = format::clock_ns(CLOCK_REALTIME) + format::kSliceNs / 2;
  return format::kSliceNs * 3 / 2 - soonest_ns % format::kSliceNs;
}

}  // namespace lagline::observer
