// Takes one thread's samples, running or asleep, and keeps them until their steps are known.
#pragma once

#include <algorithm>

#include "observer/code_habits.h"
#include "observer/missed_ticks.h"
#include "observer/sample_beat.h"
#include "observer/sampler.h"
#include "observer/sleep_state.h"
#include "observer/stack_ring.h"

namespace lagline::observer {

class ThreadSampler {
 public:
  ThreadSampler(Sampler& sampler, const ProcessClock& clock, int32_t pid, int32_t tid,
                uint32_t number);

  /// Why it has no samples. 0 if it has, or none were wanted.
  int error() const { return error_; }
  bool wakes() const { return ring_.wakes(); }
  /// When take() should be called at the latest, on the monotonic clock.
  int64_t due_ns() const { return std::min(due_ns_, beat_due_ns()); }
  /// It slept, and the kernel would not tell where.
  bool was_refused() const { return was_refused_; }

  /// Its latest on a core. That lies in a thread runtime only if all have for some seconds.
  const std::optional<TakenSample>& telling_sample() const { return telling_sample_; }
  /// The time of its latest on a core that did not; 0 if there is none.
  Time last_outside_runtime() const { return last_outside_runtime_; }
  bool awaits_first_sample() const { return ring_.is_open() && !telling_sample_; }
  /// Has that come soon, for a thread that gets only `used_ns` of a core in a second. It tells
  /// where the thread is, and counts in no profile.
  void hurry_first_sample(int64_t used_ns);

  /// The thread makes many page faults. Where the clock does not sample the kernel, they get
  /// samples of their own.
  void expect_faults();

  /// The thread may be in lockstep with others, which then lose what its samples take.
  void seek_beat();

  /// Unwinds what the ring holds and, if that is due, the thread itself if it sleeps. Each sample
  /// becomes a happening in `out`, as do the switches that are read meanwhile.
  void take(SwitchRing& switches, std::vector<Happening>& out);
  /// Records the samples that have been given to steps, as those up to a time. One whose step is
  /// quite unknown counts as coming after the call at `last_site`.
  void add(std::span<const FoundSample> found, Time until, uint32_t last_site);

 private:
  void keep(std::optional<TakenSample> sample, int64_t perf_ns, int64_t weight_ns,
            std::vector<Happening>& out);
  std::optional<TakenSample> unwind(const RawSample& raw);
  void take_tick(const RawSample& raw, SwitchRing& switches, std::vector<Happening>& out);
  void take_hurried();
  void note_telling(const TakenSample& sample);
  void take_missed_ticks(SwitchRing& switches, std::vector<Happening>& out);
  void take_without_perf(std::vector<Happening>& out);
  void fit_ring_to_depth();
  void meet_beat();
  int64_t beat_due_ns() const;
  void take_sleep(SwitchRing& switches, int64_t weight_ns, std::vector<Happening>& out);
  void follow_sleep(SwitchRing& switches, std::vector<Happening>& out);

  Sampler& sampler_;
  const ProcessClock& clock_;
  int32_t pid_;
  int32_t tid_;
  uint32_t number_;
  StackRing ring_;
  int error_ = 0;
  /// The recent share of its stacks that were longer than their copy.
  double deep_share_ = 0;
  MissedTicks missed_;
  SampleBeat beat_;
  /// What the wall clock is ahead of perf's.
  int64_t wall_offset_ns_ = 0;
  int64_t own_tick_ns_ = INT64_MAX;
  int64_t due_ns_ = INT64_MAX;
  KeptFile sleep_file_;
  bool was_refused_ = false;
  int64_t sleep_looked_ns_;
  /// All that it had slept at its last such sample, and when to try between two looks.
  int64_t slept_ns_ = 0;
  int64_t extra_try_ns_ = INT64_MAX;
  /// The last sleep that was sampled, and when it began. It needs no second look.
  std::optional<TakenSample> sleep_;
  int64_t sleep_since_ns_ = 0;
  std::optional<TakenSample> telling_sample_;
  Time last_outside_runtime_ = 0;
  bool is_hurried_ = false;
  /// By the value of their happenings.
  std::map<uint64_t, TakenSample> unplaced_;
  CodeHabits habits_;
  uint64_t taken_ = 0;
  uint64_t dropped_ = 0;
  Time added_until_;
};

}  // namespace lagline::observer
