// Turns one thread's slices and witnesses into a lane.
#pragma once

#include "analysis/reduce/classes.h"
#include "analysis/reduce/rhythm.h"
#include "analysis/reduce/track.h"

namespace lagline::analysis {

class ThreadLane {
 public:
  ThreadLane(Lane empty, const Classes& classes)
      : lane_(std::move(empty)), classes_(classes), ignored_s_(lane_.bins.size()) {}

  /// Holds the slice's parts against their baselines.
  void add(const Slice& slice, const std::vector<Part>& parts);
  /// The call that the thread never left.
  void add_open_call(double start_s, double end_s, Use use);
  /// Adds the witnesses, and gives to each the excess that it explains.
  Track finish(uint32_t thread, const std::vector<Look>& looks,
               const std::vector<FunctionSeen>& samples, const std::vector<FlagRaised>& denormals);

 private:
  void add_looks(const std::vector<Look>& looks, Track& track);
  void ignore(double start_s, double end_s, double ignored_s);

  Lane lane_;
  const Classes& classes_;
  /// By bin: time in start-up, shut-down and pauses.
  std::vector<float> ignored_s_;
};

}  // namespace lagline::analysis
