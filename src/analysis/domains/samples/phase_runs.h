// How often each phase ran. Samples count nothing, but the calls on either side of a phase do.
#pragma once

#include "analysis/model/result.h"

namespace lagline::analysis {

/// For one rank. Absent unless the phase lies between the same two calls each time, and runs each
/// time that they do.
std::optional<double> runs_of(const Frame& phase, const Result& result);

}  // namespace lagline::analysis
