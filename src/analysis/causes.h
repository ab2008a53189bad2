// Splits a thread's excess among the witnesses. None explains more than was measured.
#pragma once

#include "analysis/process.h"

namespace lagline::analysis {

/// Moves what steal time, the speed probe and page faults explain out of the lane's `unexplained`
/// and `blocked` excess.
void explain_excess(Track& track);

}  // namespace lagline::analysis
