// The perf event behind the source "switches". `lagline doctor` tries the same one.
#pragma once

#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cerrno>
#include <ctime>

#include "format/system_files.h"

namespace lagline::format {

/// Returns a descriptor, or -1 with errno set.
inline int open_switch_event(int32_t tid) {
  // Before Linux 4.17 a switch record does not say whether the thread was preempted.
  utsname system{};
  uname(&system);
  if (number_at(system.release) * 1000 + number_at(after(system.release, ".")) < 4017) {
    errno = ENOSYS;
    return -1;
  }
  perf_event_attr event{};
  event.size = sizeof event;
  event.type = PERF_TYPE_SOFTWARE;
  event.config = PERF_COUNT_SW_DUMMY;
  event.sample_type = PERF_SAMPLE_TIME;
  event.sample_id_all = 1;
  event.context_switch = 1;
  event.exclude_kernel = 1;
  event.exclude_hv = 1;
  event.use_clockid = 1;
  event.clockid = CLOCK_MONOTONIC;
  return syscall(SYS_perf_event_open, &event, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

/// Why the event, or the mapping of its ring, failed with this error.
inline const char* switch_event_problem(int error) {
  switch (error) {
    case EACCES:
    case EPERM:
      return "perf events are forbidden here (kernel.perf_event_paranoid above 2, or a container)";
    case ENOMEM:
      return "the locked-memory limit leaves no room for a perf ring (ulimit -l)";
    case EMFILE:
    case ENFILE:
      return "no file descriptor was free for a perf event";
    default:
      return "this kernel has no perf events for context switches (Linux 4.17 or later has)";
  }
}

}  // namespace lagline::format
