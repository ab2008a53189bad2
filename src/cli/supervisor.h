// Runs a command as a child, such that its caller cannot tell the difference: the same standard
// streams, terminal, signals and exit status.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <csignal>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace lagline::cli {

using Environment = std::map<std::string, std::string>;

struct Ended {
  pid_t pid = 0;
  /// As from waitpid.
  int status = 0;
  /// We too were sent SIGTERM, as by a launcher that ends its job.
  bool was_told_to_end = false;
};

/// Holds back all signals from its construction on.
class Supervisor {
 public:
  Supervisor();

  /// Calls `started` once the command runs, and goes on if that throws. Descriptors opened before
  /// that are closed. While the command is stopped, so is this process.
  Ended run(const std::vector<std::string>& command, const Environment& environment,
            const std::function<void(pid_t)>& started);

  /// Runs `work` in a process of its own, so that nothing in it can change the exit status. Returns
  /// false if it failed, ran past `limit`, or was cut short because we were told to end.
  /// `is_late` is called once if the work is still going on when a launcher that ends its job is
  /// about to kill.
  bool run_isolated(const std::function<void()>& work, std::chrono::seconds limit,
                    std::function<void()> is_late = {});

  /// Becomes the command.
  [[noreturn]] void replace_with(const std::vector<std::string>& command,
                                 const Environment& environment) const;

  /// Ends this process as the command ended.
  [[noreturn]] static void end_like(const Ended& ended);

 private:
  sigset_t held_{};
  sigset_t callers_mask_{};
  struct sigaction callers_child_action_ {};
};

}  // namespace lagline::cli
