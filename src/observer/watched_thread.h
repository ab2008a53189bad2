// The observer's look at what the system did to one thread.
#pragma once

#include "observer/host_witnesses.h"
#include "observer/process_counters.h"
#include "observer/thread_sampler.h"

namespace lagline::observer {

/// What the threads of one process share while they are looked at.
struct Surroundings {
  format::Live& live;
  format::Board& board;
  format::Scribe& scribe;
  ProcessClock& clock;
  Sampler& sampler;
  StealWitness& steal;
  CompetitorWitness& competitors;

  bool has_schedstat = false;
  bool has_throttle = false;
  ThrottleWitness throttle;
  /// For this look; negative until it has been read.
  int64_t throttled_ns = -1;
  Competitor competitor;
};

class WatchedThread {
 public:
  /// `is_first`: no thread had its number before.
  WatchedThread(Surroundings& around, uint32_t number, int32_t tid, bool is_first);

  /// Why it has no switches, or no samples. 0 if it has, or none were wanted.
  int switch_error() const { return switch_error_; }
  int sample_error() const { return sampler_.error(); }
  const ThreadSampler& sampler() const { return sampler_; }
  ThreadSampler& sampler() { return sampler_; }
  /// All that it has been seen to use.
  int64_t cpu_ns() const { return std::max(last_.cpu_ns, checked_cpu_ns_); }
  /// Brings that up to date between two witnesses.
  void check_cpu_time();
  /// The same with its waiting for a core.
  int64_t wanted_ns() const { return last_.cpu_ns + last_.run_delay_ns; }
  int64_t dispatches() const { return last_.dispatches; }
  /// The CPU that it kept busy since the look before, or -1.
  int32_t busy_cpu() const { return busy_cpu_; }

  /// Gives the thread a ring of marks, once it makes calls.
  void ask_for_marks();
  /// Gives that ring's memory back to the job, unless another thread has taken the number over.
  void return_marks();
  /// For each of the sampler's rounds.
  void take_samples() { sampler_.take(ring_, finder_.pending()); }
  /// Gives what the kernel has noted, up to `until`, to the thread's steps. Its ring is small, so
  /// this is for every look.
  void follow_steps(Time until, bool is_last);
  /// Adds its samples since the last time.
  void add_samples();
  /// Adds a Witness for the time since the last. Returns false if the thread is gone.
  bool add_witness();

 private:
  /// Since the thread began.
  struct Totals {
    format::ClockReading time;
    SwitchTotals switches;
    int64_t cpu_ns = 0;
    int64_t system_ns = 0;
    int64_t children_cpu_ns = 0;
    /// From schedstat: runnable but not running, and how often it was given a core.
    int64_t run_delay_ns = 0;
    int64_t dispatches = 0;
    int64_t minor_faults = 0;
    int64_t major_faults = 0;
    /// Negative if they were not read.
    int64_t writes = -1;
    int32_t cpu = 0;
    Time probe_time = 0;
    uint64_t probes = 0;
    std::string name;
    std::string affinity;
    StealWitness::Reading steal;
  };

  bool read_totals(Totals& totals);
  void define(const Totals& seen);
  void split_off_core(const Totals& now, bool is_timed, format::Witness& witness) const;
  void ask_host(const Totals& now, bool is_timed, format::Witness& witness);

  Surroundings& around_;
  uint32_t number_;
  int32_t tid_;
  /// `Thread::start`; 0 for a thread that took its number over.
  Time defined_start_ = 0;
  int64_t checked_cpu_ns_ = 0;
  int32_t busy_cpu_ = -1;
  KeptFile stat_;
  KeptFile schedstat_;
  KeptFile io_;
  SwitchRing ring_;
  /// Before `sampler_`, so that switches get their ring first where locked memory is short.
  int switch_error_;
  ThreadSampler sampler_;
  StepFinder finder_;
  SnapshotTaker snapshots_;
  std::vector<FoundSample> samples_;
  Time samples_until_ = 0;
  PmuWitness pmu_;
  Totals last_;
};

}  // namespace lagline::observer
