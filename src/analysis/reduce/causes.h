// Splits a thread's excess among the witnesses. None explains more than was measured.
#pragma once

#include "analysis/reduce/slices.h"
#include "analysis/reduce/track.h"

namespace lagline::analysis {

/// Moves at most `most_s` of a positive excess to another cause, and returns how much.
float reassign(Bin& bin, Cause from, Cause to, double most_s);

/// Moves what steal time, the speed probe, page faults and the CPU's counters explain out of the
/// lane's `unexplained` and `blocked` excess.
void explain_excess(Track& track, const std::vector<Look>& looks);

}  // namespace lagline::analysis
