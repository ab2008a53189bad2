// A signal does not say whether it was sent to one process or to its whole group. If the command
// got it too, passing it on would double it, and many programs take a second SIGINT or SIGTERM as
// "stop without saving". So a small idle process stands in the same group, and is asked.
#pragma once

#include <sys/types.h>

namespace lagline::cli {

/// Signals must be blocked when it is made.
class GroupSentinel {
 public:
  GroupSentinel();
  ~GroupSentinel();
  GroupSentinel(const GroupSentinel&) = delete;
  GroupSentinel& operator=(const GroupSentinel&) = delete;

  /// Waits a few milliseconds, for a scheduler that signals a job's processes one by one.
  bool also_received(int signal) const;

 private:
  pid_t pid_ = -1;
  int socket_ = -1;
};

}  // namespace lagline::cli
