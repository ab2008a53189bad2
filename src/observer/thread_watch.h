// Watches the threads of one process: those that make calls, and the busy ones that make none.
#pragma once

#include <memory>
#include <vector>

#include "observer/unwatched_meter.h"
#include "observer/watched_thread.h"

namespace lagline::observer {

class ThreadWatch {
 public:
  /// Says in the catalog which witnesses there are.
  explicit ThreadWatch(Surroundings around);

  /// Starts watching the threads that have appeared, and lets go of those that have ended.
  void follow_threads();
  /// Unwinds every thread's new samples.
  void take_samples();
  /// Whether a sample of any thread ends an await_sample().
  bool is_woken_by_samples() const;
  /// When take_samples() is due even if no sample comes, on the monotonic clock.
  int64_t samples_due_ns() const;
  /// Reads every thread's ring, up to `until`.
  void follow_steps(Time until, bool is_last);
  /// Adds one thread's samples and, if the process can still be read, its witness.
  void look_at(uint32_t number, bool is_readable);
  /// `takes_turns`: not every thread has just been looked at.
  void note_unwatched_work(bool takes_turns);
  /// Gives numbers to threads that have none and are busy, or wait for a mutex. It looks when the
  /// process has used CPU time out of sight, and otherwise seldom.
  void search();
  void hurry_search() { next_search_ns_ = 0; }
  /// For a living thread; see ThreadSampler.
  void hurry_first_sample(uint32_t number, int64_t used_ns) {
    slots_[number].thread->sampler().hurry_first_sample(used_ns);
  }

  /// Null if that number has no living thread.
  const WatchedThread* thread(uint32_t number) const {
    return number < slots_.size() ? slots_[number].thread.get() : nullptr;
  }
  /// The CPUs that its threads kept busy.
  std::vector<int32_t> busy_cpus() const;

 private:
  struct Slot {
    /// The latest thread that had this number, also once that is no longer watched.
    int32_t tid = 0;
    std::unique_ptr<WatchedThread> thread;
  };

  void watch(uint32_t number, int32_t tid);
  void let_go(uint32_t number);
  void report_ring(const WatchedThread& thread, uint32_t number);
  int64_t unseen_cpu_ns(bool takes_turns);
  bool has_number(int32_t tid, uint32_t from = 0) const;

  Surroundings around_;
  std::vector<Slot> slots_;
  bool reported_ring_ = false;
  bool reported_ring_problem_ = false;
  bool reported_too_many_ = false;
  bool reported_refusal_ = false;
  /// The CPU time of threads that are no longer watched.
  int64_t former_cpu_ns_ = 0;
  UnwatchedMeter unwatched_;
  bool awaits_search_ = false;
  int64_t next_search_ns_ = 0;
  int64_t next_idle_search_ns_ = 0;
};

}  // namespace lagline::observer
