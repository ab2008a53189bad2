// Reports a job that hangs while `lagline run` waits for it, and ends it if that is wanted.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <filesystem>
#include <functional>

#include "cli/job.h"

namespace lagline::cli {

/// Of `lagline run`, once it has ended a job that hung. `timeout` has the same.
inline constexpr int kHangStatus = 124;

struct HangWishes {
  /// 0 for never.
  double after_s = 300;
  bool aborts = false;
};

/// The work is done by a process of its own, so that nothing in it can harm the job. That starts
/// only once the job is old enough to hang.
class HangWatch {
 public:
  HangWatch(HangWishes wishes, const Job& job) : wishes_(wishes), job_(job) {}

  /// `find_folder` gives the run's folder; it is called in that process.
  void start(pid_t command, std::function<std::filesystem::path()> find_folder);
  /// The command has ended. Returns whether it was ended for hanging.
  bool finish() const;

  /// Shared with that process.
  struct State {
    std::atomic<pid_t> watcher;
    std::atomic<bool> is_over;
    std::atomic<bool> is_aborting;
    std::atomic<bool> has_aborted;
  };

 private:
  HangWishes wishes_;
  Job job_;
  State* state_ = nullptr;
};

}  // namespace lagline::cli
