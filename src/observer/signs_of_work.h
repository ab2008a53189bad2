// What a process does that the calls and the CPU time of its lasting threads do not show. Each
// question is about the time since it was last asked.
#pragma once

#include <optional>

#include "observer/proc_files.h"

namespace lagline::observer {

class SignsOfWork {
 public:
  /// Its first thread has moved bytes, as through a pipe, or any has from or to a disk, as by
  /// touching a mapped file.
  bool reads_or_writes(int32_t pid);
  /// `followed_ns` is the CPU time of the threads that were watched throughout.
  bool has_brief_workers(int32_t pid, int64_t followed_ns, int64_t least_ns);
  /// A child, or a child's, has computed, read or written.
  bool has_busy_child(int32_t pid);
  /// They will not be asked about for a while.
  void forget_children() { children_.reset(); }

  struct Use {
    int64_t jiffies = 0;
    int64_t bytes = 0;
  };

 private:
  KeptFile thread_io_;
  KeptFile process_io_;
  int64_t bytes_moved_ = 0;
  int64_t cpu_ns_ = -1;
  int64_t last_unfollowed_ns_ = 0;
  std::optional<Use> children_;
};

}  // namespace lagline::observer
