// What the kernel tells of a process as a whole: whether it is still the same program, and how it
// ended. A signal handler in it could tell that too, but would change the program's behaviour.
#pragma once

#include <optional>

#include "format/live.h"
#include "observer/proc_files.h"

namespace lagline::observer {

class ProcessHandle {
 public:
  explicit ProcessHandle(const format::LiveProcess& process);

  /// Why its pid is of no use here, or empty.
  std::string_view obstacle() const { return obstacle_; }
  /// Whether it runs, and has made no exec since it was first seen.
  bool is_same_program() const;
  /// Whether it runs on, in whatever program.
  bool lives_on() const;

  struct Status {
    int64_t rss_bytes = 0;
    int64_t peak_rss_bytes = 0;
    int64_t seccomp_level = 0;
  };
  Status read_status();

  /// Waits a moment for its end. Linux 6.15 and later keep the status; on older kernels it is found
  /// only if the parent has not collected it yet.
  std::optional<format::Exit> await_exit() const;

 private:
  int32_t pid_;
  uint64_t start_jiffies_;
  uint64_t stack_start_ = 0;
  bool is_forked_ = false;
  std::string_view obstacle_;
  Descriptor pidfd_;
  KeptFile status_;
};

}  // namespace lagline::observer
