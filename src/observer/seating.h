// On which CPUs the observer's threads run.
//
// They keep to the CPUs that the job leaves idle. Where there is none, each runs on a CPU of the
// process that it watches, and all at the same moment: ranks that wait for each other then lose one
// look together, where they would lose every look in turn.
#pragma once

#include <sched.h>

#include <array>
#include <atomic>
#include <span>

#include "format/timeline_records.h"

namespace lagline::observer {

class Seating {
 public:
  Seating();

  /// Notes which CPUs one process keeps busy, and moves the calling thread. A thread that watches
  /// no process, and so gives none, visits the busy ones in turn. With `shares_first` it takes
  /// the first of them, so that the thread there stands still while its frames are read.
  void take_seat(std::span<const int32_t> busy_cpus, bool shares_first = false);

  /// Moves the calling thread to the idle CPUs, if there are any, until its next take_seat().
  void step_aside();
  /// The calling thread's CPU time on CPUs that the job left idle.
  static int64_t cpu_time_aside_ns();

  format::HostCpus cpus() const { return cpus_; }

 private:
  cpu_set_t idle_cpus(int64_t now_ns) const;

  format::HostCpus cpus_;
  /// Those that the observer was started with. It takes no others, but for the job's own.
  cpu_set_t allowed_{};
  std::array<std::atomic<int64_t>, CPU_SETSIZE> busy_until_ns_{};
  std::atomic<int32_t> cpu_count_ = 0;
};

/// How long until the next tenth of a second by the wall clock, at which all hosts look.
int64_t time_to_next_look_ns();

}  // namespace lagline::observer
