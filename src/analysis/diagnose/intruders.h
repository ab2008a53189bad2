// Finds code that takes a rank's time and is no part of the program's work, such as a signal
// handler or a garbage collector. Samples show it where no class has a baseline.
#pragma once

#include "analysis/job/step.h"

namespace lagline::analysis {

/// Keeps the intrusions of functions that the other ranks do not run, and takes their time as
/// excess where no baseline has shown it.
void judge_intrusions(Step& step);

}  // namespace lagline::analysis
