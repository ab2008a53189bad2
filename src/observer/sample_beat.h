// Brings a thread's samples into step with the wall clock, and so with those of other threads and
// ranks. Ranks that wait for each other every few microseconds all lose each interrupt of each of
// them, unless the interrupts come at once.
//
// The kernel's timer runs only while the thread has its core, so the beat holds until the thread is
// next switched out. Setting the timer's period starts it anew.
#pragma once

#include <cstdint>
#include <vector>

namespace lagline::observer {

/// All times are on the wall clock.
class SampleBeat {
 public:
  static constexpr int64_t kNever = INT64_MAX;

  void note_sample(int64_t time_ns, int64_t period_ns);
  /// Plans a new start of the timer if the thread keeps its core, but is off the beat. `random`
  /// keeps the observer's threads from all wanting the same instant.
  void plan(int64_t now_ns, int64_t period_ns, uint64_t random);
  /// When the timer is to be started anew.
  int64_t restart_ns() const { return restart_ns_; }
  /// Ends the plan, whether the instant was met or not.
  void settle(bool was_met);

 private:
  /// How far the latest samples lay after the beat.
  std::vector<int64_t> offsets_ns_;
  int64_t restart_ns_ = kNever;
  /// How long the kernel takes to start the timer, and then to take a sample.
  int64_t lead_ns_ = 0;
  bool is_fresh_ = false;
};

}  // namespace lagline::observer
