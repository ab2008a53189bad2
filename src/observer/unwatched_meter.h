// Follows the CPU time that a process's watched threads do not explain.
#pragma once

#include <algorithm>
#include <optional>

#include "format/sample_records.h"
#include "observer/host_witnesses.h"

namespace lagline::observer {

/// Less is a runtime's thread that mostly sleeps.
inline constexpr int64_t kBusyThreadNs = 20'000'000;

class UnwatchedMeter {
 public:
  struct Reading {
    format::Time ticks = 0;
    /// The process's CPU time, less that of all threads that were ever watched.
    int64_t unseen_ns = 0;
    StealWitness::Reading host;
  };

  explicit UnwatchedMeter(Reading start) : since_(start), last_(std::move(start)) {}

  /// Returns the work that has added up, once that is a busy thread's worth.
  std::optional<format::UnwatchedWork> look(const Reading& now, const cpu_set_t& cpus);
  /// Threads were found, and what they had used is no longer out of sight.
  void lower_to(int64_t unseen_ns) {
    since_.unseen_ns = std::min(since_.unseen_ns, unseen_ns);
    last_.unseen_ns = unseen_ns;
  }

 private:
  /// When the work began to add up.
  Reading since_;
  Reading last_;
  bool had_idle_core_ = false;
};

}  // namespace lagline::observer
