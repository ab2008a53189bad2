// The critical path calls it a transfer whenever a rank waits and nobody is late. This holds that
// against what the sampled transfers showed.
#pragma once

#include "analysis/diagnose/cost.h"
#include "analysis/diagnose/delays.h"

namespace lagline::analysis {

/// Where all ranks waited far longer than usual in calls that no sample timed, no data is known to
/// have moved, and the transfers become unexplained. Slow transfers of either kind also put the
/// ranks out of step. What looks like a dependency then is part of their cost.
Waiting held_against_samples(Waiting waiting, const Workers& workers, const Path& path,
                             const Axis& windows, const std::vector<Episode>& episodes,
                             double least_s);

}  // namespace lagline::analysis
