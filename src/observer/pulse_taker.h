// Tells, once a second, for how long a process has not moved; see format/hang_records.h.
#pragma once

#include "observer/side_work.h"
#include "observer/signs_of_work.h"
#include "observer/stand_taker.h"

namespace lagline::observer {

class PulseTaker {
 public:
  explicit PulseTaker(SideWork& side_work) : side_work_(side_work) {}

  /// Without `threads` the process cannot be looked at, and is taken to be at work.
  void take(format::Live& live, format::Scribe& scribe, const ProcessClock& clock,
            ThreadWatch* threads, Sampler& sampler);

  /// A thread waits while others, which are not watched, use the CPU. They may only be helping it
  /// to wait, as NCCL's do.
  bool may_hide_a_wait() const { return pulse_.has_brief_workers && pulse_.waiting_ms > 0; }

 private:
  /// Of one thread's steps.
  struct Counts {
    /// Empty ones, that ask for other ranks or a GPU.
    uint64_t polls = 0;
    Time polling = 0;
    uint64_t file_calls = 0;
    uint64_t launches = 0;
    uint64_t team_steps = 0;
  };
  struct Follower {
    Counts counts;
    int32_t tid = 0;
    /// Negative while it is not watched.
    int64_t cpu_ns = -1;
    int64_t wanted_ns = 0;
    int64_t dispatches = 0;
    /// Since the last pulse, if it was watched throughout.
    int64_t used_ns = 0;
    Time open_since = 0;
    uint32_t waiting_ms = 0;
    bool polls = false;
  };

  /// Returns how much the process has finished with other ranks.
  static uint64_t count_steps(const format::Live& live, std::vector<Counts>& by_thread);
  void follow(const format::LiveThread& state, const Counts& counts, const WatchedThread* watched,
              const ProcessClock& clock, uint32_t elapsed_ms, Follower& follower,
              ThreadActivity& activity) const;
  void follow_children(int32_t pid, uint32_t elapsed_ms);
  void follow_side_work(int32_t pid, uint32_t elapsed_ms);

  SideWork& side_work_;
  format::Pulse pulse_{.still_ms = format::Pulse::kNever};
  int64_t taken_ns_ = 0;
  uint64_t moves_ = 0;
  SignsOfWork signs_;
  std::vector<Follower> followers_;
  std::vector<ThreadActivity> activities_;
  StandTaker stands_;
};

}  // namespace lagline::observer
