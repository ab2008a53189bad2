// Finds the busy threads that make no intercepted call, so that they get witnesses and samples too.
#pragma once

#include "recorder/recording.h"

namespace lagline::recorder {

/// For the helper thread. Usable from zeroed memory.
class ThreadSearch {
 public:
  /// `watched_cpu_ns` is all the CPU time that the known threads have been seen to use. The list of
  /// threads is read only if the process has used clearly more.
  void look(Recording& recording, int64_t watched_cpu_ns);

 private:
  int64_t unseen_ns_;
  int64_t next_search_ns_;
};

}  // namespace lagline::recorder
