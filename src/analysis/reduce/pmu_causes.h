// What the CPU's counters say of a slowdown: more instructions, a slower core, or waiting for
// memory.
#pragma once

#include "analysis/reduce/slices.h"
#include "analysis/reduce/track.h"

namespace lagline::analysis {

/// Moves what the counters explain out of the lane's `unexplained` excess. Does nothing where
/// cycles were not counted.
void explain_by_counters(Track& track, const std::vector<Look>& looks);

}  // namespace lagline::analysis
