// Threads that take the cores from each other: more of them are busy than their affinity masks or
// their cgroup's quota allow.
#pragma once

#include "analysis/job/step.h"

namespace lagline::analysis {

/// Also takes that preemption out of the lanes' excess, so that it makes no incidents.
std::optional<Finding> find_bad_placement(Step& step);

}  // namespace lagline::analysis
