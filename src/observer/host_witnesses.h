// Witnesses that look beyond a process: the hypervisor, the cgroup and other processes. They cost
// more than a thread's own, so what concerns the whole host is read once for all processes.
#pragma once

#include <sched.h>

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "observer/proc_files.h"

namespace lagline::observer {

/// Time that the hypervisor took from each CPU, and time that nobody wanted, from /proc/stat.
class StealWitness {
 public:
  struct Totals {
    int64_t monotonic_ns = 0;
    std::vector<int64_t> stolen_ns;
    std::vector<int64_t> idle_ns;
  };
  using Reading = std::shared_ptr<const Totals>;

  /// A recent one. It has no CPUs if the kernel does not tell.
  Reading read();
  /// What was taken from a CPU between two readings, within a window that ended with the second.
  static int64_t stolen_ns(const Totals& before, const Totals& now, int32_t cpu, int64_t window_ns);
  /// Of these CPUs together.
  static int64_t idle_ns(const Totals& before, const Totals& now, const cpu_set_t& cpus);

 private:
  std::mutex mutex_;
  Reading latest_;
  int64_t next_read_ns_ = 0;
  KeptFile file_{ProcPath("/proc/stat")};
  std::vector<char> text_ = std::vector<char>(256 << 10);
};

/// Time for which a process's cgroup, or one above it, was out of CPU quota.
class ThrottleWitness {
 public:
  /// Returns whether a cgroup with CPU statistics is in view.
  bool start(int32_t pid);
  /// The increase since the last call.
  int64_t look();

 private:
  int64_t read_total();

  int32_t pid_ = 0;
  uint64_t group_hash_ = 0;
  int64_t total_ns_ = 0;
};

/// The total in one cgroup's cpu.stat, of version 1 or 2. -1 if it has none.
int64_t throttled_ns_in(std::string_view cpu_stat);

/// As under Slurm's job_container/tmpfs.
bool shared_memory_goes_with_job();

struct Competitor {
  int32_t pid = 0;
  int32_t tid = 0;
  std::string name;
};

/// Finds the processes that are runnable on each CPU.
class CompetitorWitness {
 public:
  /// One other than `own_pid`; `last` if that is still there. Its pid is 0 if none is in view.
  Competitor look(int32_t cpu, int32_t own_pid, const Competitor& last);

 private:
  struct Runnable {
    Competitor task;
    int32_t cpu;
    int64_t cpu_jiffies;
  };

  Competitor find_among_known(int32_t cpu, int32_t own_pid) const;
  void search();

  std::mutex mutex_;
  /// The busiest first.
  std::vector<Runnable> runnable_;
  int64_t searched_ns_ = 0;
  int64_t next_search_ns_ = 0;
};

}  // namespace lagline::observer
