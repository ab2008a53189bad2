#include "format/perf_events.h"

#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <ctime>

#include "format/system_files.h"

namespace lagline::format {
namespace {

int open_event(perf_event_attr& event, int32_t tid, int leader = -1) {
  event.size = sizeof event;
  return syscall(SYS_perf_event_open, &event, tid, -1, leader, PERF_FLAG_FD_CLOEXEC);
}

/// From Linux 5.13 on, this keeps child processes out. Older headers have no name for it.
void set_inherit_thread(perf_event_attr& event) {
  constexpr int kBit = 35;
  auto* flags = reinterpret_cast<char*>(&event.read_format + 1);
  uint64_t bits = 0;
  std::memcpy(&bits, flags, sizeof bits);
  bits |= uint64_t{1} << kBit;
  std::memcpy(flags, &bits, sizeof bits);
}

bool kernel_is_before(int major, int minor) {
  utsname system{};
  uname(&system);
  return number_at(system.release) * 1000 + number_at(after(system.release, ".")) <
         major * 1000 + minor;
}

const char* common_problem(int error) {
  switch (error) {
    case EACCES:
    case EPERM:
      return "perf events are forbidden here (kernel.perf_event_paranoid above 2, or a container)";
    case EMFILE:
    case ENFILE:
      return "no file descriptor was free for a perf event";
    default:
      return nullptr;
  }
}

}  // namespace

void choose_pmu_events(CounterEvent (&events)[4]) {
  CounterEvent* event = events;
  for (const uint64_t config : {PERF_COUNT_HW_INSTRUCTIONS, PERF_COUNT_HW_CPU_CYCLES,
                                PERF_COUNT_HW_CACHE_MISSES, PERF_COUNT_HW_STALLED_CYCLES_BACKEND}) {
    *event++ = {PERF_TYPE_HARDWARE, config};
  }
}

int open_ring_event(int32_t tid, bool with_switches, int64_t sample_period_ns) {
  // Before that, a switch record does not say whether the thread was preempted.
  if (with_switches && kernel_is_before(4, 17)) {
    errno = ENOSYS;
    return -1;
  }
  perf_event_attr event{};
  event.type = PERF_TYPE_SOFTWARE;
  event.config = sample_period_ns != 0 ? PERF_COUNT_SW_TASK_CLOCK : PERF_COUNT_SW_DUMMY;
  event.sample_period = sample_period_ns;
  event.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TIME;
  event.sample_id_all = 1;
  event.context_switch = with_switches ? 1 : 0;
  event.exclude_kernel = 1;
  event.exclude_hv = 1;
  event.use_clockid = 1;
  event.clockid = CLOCK_MONOTONIC;
  return open_event(event, tid);
}

int open_counter(const CounterEvent& wanted, int32_t tid, Counted counted, int leader) {
  perf_event_attr event{};
  event.type = wanted.type;
  event.config = wanted.config;
  event.config1 = wanted.config1;
  event.config2 = wanted.config2;
  event.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
  if (counted == Counted::thread_in_group) event.read_format |= PERF_FORMAT_GROUP;
  event.inherit = counted == Counted::thread_and_later_ones ? 1 : 0;
  if (event.inherit != 0 && !kernel_is_before(5, 13)) set_inherit_thread(event);
  event.exclude_user = wanted.level == CounterLevel::kernel ? 1 : 0;
  event.exclude_kernel = event.exclude_hv = wanted.level == CounterLevel::user ? 1 : 0;
  return open_event(event, tid, leader);
}

bool read_count(int descriptor, Count& count) {
  return syscall(SYS_read, descriptor, &count, sizeof count) == sizeof count;
}

const char* ring_problem(int error) {
  if (const char* problem = common_problem(error)) return problem;
  return error == ENOMEM ? "the locked-memory limit leaves no room for a perf ring (ulimit -l)"
                         : "this kernel lacks the perf event (Linux 4.17 or later has it)";
}

const char* counter_problem(const CounterEvent& event, int error) {
  if (error == EACCES && event.level != CounterLevel::user) {
    return "it counts in the kernel, which needs kernel.perf_event_paranoid 1 or less";
  }
  if (const char* problem = common_problem(error)) return problem;
  if (error == EBUSY) return "another tool holds the CPU's counters";
  if (error == ENOSYS) return "this kernel has no perf events";
  return "this CPU has no such counter, or a virtual machine hides it";
}

}  // namespace lagline::format
