// The helper thread's look at what the system did to the program's threads.
#pragma once

#include "recorder/host_witnesses.h"
#include "recorder/process_counters.h"
#include "recorder/thread_details.h"

namespace lagline::recorder {

class Witnesses {
 public:
  void start(Recording& recording);
  /// Starts watching the threads that have appeared, and defines them in the catalog.
  void follow_threads();
  /// Begins a round of calls to look_at().
  void begin_round();
  /// Emits a Witness for the time since the thread's last.
  void look_at(uint32_t number);
  void look_at_memory();
  /// All the CPU time that the watched threads have been seen to use.
  int64_t watched_cpu_ns() const { return watched_cpu_ns_; }

 private:
  /// A thread's totals since it began.
  struct Totals {
    format::ClockReading time;
    SwitchTotals switches;
    int64_t cpu_ns;
    int64_t system_ns;
    /// From schedstat: runnable but not running, and how often it was given a core.
    int64_t run_delay_ns;
    int64_t dispatches;
    int64_t minor_faults;
    int64_t major_faults;
    int32_t cpu;
    Time probe_time;
    uint64_t probes;
    uint64_t description;
  };
  struct Watched {
    int32_t tid;
    /// `Thread::start`; 0 for a thread that took its number over.
    Time defined_start;
    bool has_ring;
    /// It can no longer be read; and its ring and files have been given back.
    bool over;
    bool released;
    HelperFile stat;
    HelperFile schedstat;
    PmuWitness pmu;
    Totals last;
  };

  void watch(uint32_t number, int32_t tid);
  bool open_ring(uint32_t number, int32_t tid);
  void unwatch(uint32_t number);
  void end_if_gone(uint32_t number);
  bool read_totals(uint32_t number, Totals& totals);
  static void split_off_core(const Totals& before, const Totals& now, format::Witness& witness);
  void ask_host(const Totals& before, const Totals& now, format::Witness& witness);

  Recording* recording_;
  bool has_schedstat_;
  bool reported_ring_;
  bool reported_ring_problem_;
  int64_t watched_cpu_ns_;
  bool has_steal_;
  bool has_throttle_;
  bool steal_looked_;
  /// For this round; negative until it has been read.
  int64_t throttled_ns_;
  int64_t rss_bytes_;
  /// The whole process's, from the last thread that was looked at.
  int64_t resident_pages_;
  Competitor competitor_;
  CompetitorWitness competitors_;
  ThrottleWitness throttle_;
  Watched threads_[format::kMaxThreads];
  StealWitness steal_;
};

}  // namespace lagline::recorder
