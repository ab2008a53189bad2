// Witnesses that look beyond the process: the hypervisor, the cgroup and other processes. They cost
// more than the thread's own, so each is consulted mainly when a thread has lost time.
#pragma once

#include "recorder/helper_file.h"

namespace lagline::recorder {

/// Time that the hypervisor took from each CPU, from /proc/stat.
class StealWitness {
 public:
  /// Returns whether the kernel reports it.
  bool start(int64_t now_ns);
  /// Reads the kernel's totals if `suspected`, or if that has become cheap enough again.
  void look(int64_t now_ns, bool suspected);
  /// What the last look found for a CPU, within a window that ended then.
  int64_t stolen_ns(int32_t cpu, int64_t window_ns) const;

 private:
  static constexpr int32_t kMaxCpus = 2048;

  bool read_totals();

  HelperFile file_;
  bool fresh_;
  bool suspected_;
  int64_t last_read_ns_;
  int64_t span_ns_;
  int64_t next_read_ns_;
  int64_t totals_[kMaxCpus];
  int64_t increases_[kMaxCpus];
  char text_[256 << 10];
};

/// Time for which the process's cgroup, or one above it, was out of CPU quota.
class ThrottleWitness {
 public:
  /// Returns whether a cgroup with CPU statistics is in view.
  bool start();
  /// The increase since the last call.
  int64_t look();

 private:
  int64_t read_total();

  uint64_t group_hash_;
  int64_t total_ns_;
};

/// The total in one cgroup's cpu.stat, of version 1 or 2. -1 if it has none.
int64_t throttled_ns_in(std::string_view cpu_stat);

struct Competitor {
  int32_t pid = 0;
  format::Text<20> name;
};

/// Finds another process that is runnable on a CPU.
class CompetitorWitness {
 public:
  /// The result has pid 0 if none is in view.
  Competitor look(int32_t cpu, int64_t now_ns);

 private:
  int32_t pid_;
  int32_t tid_;
  int64_t next_search_ns_;
};

}  // namespace lagline::recorder
