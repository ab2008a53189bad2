// Learns how the recorded processes on this host end, although they are a launcher's children and
// not ours. A signal handler in each could tell that too, but would change the program's behaviour.
#pragma once

#include <filesystem>
#include <map>
#include <thread>

#include "format/records.h"

namespace lagline::cli {

/// By pid.
using Exits = std::map<int32_t, format::Exit>;

/// For a status as from waitpid.
format::Exit exit_now(int status);

/// Linux 6.15 and later keep the status of a watched process. On older kernels it is found only if
/// the launcher has not yet collected it. If the system refuses anything, nothing is learnt.
class ExitWatcher {
 public:
  explicit ExitWatcher(std::filesystem::path run_folder);
  ~ExitWatcher() { stop(); }
  ExitWatcher(const ExitWatcher&) = delete;
  ExitWatcher& operator=(const ExitWatcher&) = delete;

  /// Returns what was learnt.
  Exits stop();

 private:
  void watch();
  void follow(const std::string& file_name);
  void follow_new_files(int notifier);
  void learn_exit(int handle);

  std::filesystem::path folder_;
  int events_ = -1;
  int stop_signal_ = -1;
  /// The pid behind each open pidfd.
  std::map<int, int32_t> watched_;
  Exits exits_;
  std::thread thread_;
};

}  // namespace lagline::cli
