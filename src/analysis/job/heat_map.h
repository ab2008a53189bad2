// Speed, waiting and time off the core, by rank and time.
#pragma once

#include "analysis/reduce/process.h"

namespace lagline::analysis {

/// All lanes must have bins of `bin_s`. A rank's cell shows the worst of its working lanes.
HeatMap heat_map_of(const std::vector<Process>& ranks, double bin_s, size_t bins);

}  // namespace lagline::analysis
