// OpenMP's parallel regions, and how each one's work fell on its threads.
#pragma once

#include "analysis/model/profile.h"

namespace lagline::analysis {

struct TeamMember {
  uint32_t thread = 0;
  /// All of its time in the region that was not OpenMP's waiting, and the rest.
  double work_s = 0;
  double wait_s = 0;
  /// The part of `work_s` for which it was preempted.
  double preempted_s = 0;
};

/// One region of the source on one rank.
struct ParallelRegion {
  int rank = 0;
  /// Such as "parallel relax:57", or the label of the kernel that it runs.
  std::string name;
  Where where;
  uint64_t count = 0;
  /// The part of `count` whose time is an estimate.
  uint64_t untimed = 0;
  /// From its start to its end, on the thread that started it.
  double time_s = 0;
  /// The part of that in which the team was started.
  double fork_s = 0;
  std::vector<TeamMember> threads;
  /// The threads' mean work over the most.
  double balance = 1;
  /// What an even share would have saved, as far as preemption does not explain it.
  double imbalance_s = 0;
};

}  // namespace lagline::analysis
