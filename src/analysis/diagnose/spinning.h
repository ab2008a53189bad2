// Threads that wait for each other in a loop which makes no call, as thread-MPI's do.
#pragma once

#include "analysis/job/step.h"

namespace lagline::analysis {

struct Spinning {
  std::optional<Finding> finding;
  /// What even the busiest thread spins. Sums cannot tell for whom.
  double unexplained_s = 0;
};

/// `explained_s` is what incidents cost the process, for which its threads spun too.
Spinning charge_spinning(const Process& process, double explained_s, double least_s);

}  // namespace lagline::analysis
