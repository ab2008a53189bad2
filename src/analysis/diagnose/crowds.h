// Sets of a job's threads that have too few cores between them.
#pragma once

#include "analysis/job/step.h"

namespace lagline::analysis {

/// Threads of one host, and the cores that they have between them.
struct Crowd {
  std::vector<Track*> tracks;
  /// Empty if a quota is the limit.
  std::string cpus;
  double cores = 0;
  /// How many of the host's busy threads are not in it.
  size_t outsiders = 0;
};

/// On a core, or waiting for one.
inline double wanting_s(const Activity& activity) {
  return std::max(0.0F, activity.span_s - activity.blocked_s);
}

/// Among the threads of ranks and of their helpers, by their affinity masks or their quota.
std::vector<Crowd> find_crowds(const Step& step);

}  // namespace lagline::analysis
