// Wait states from traces: matches messages and collectives, splits their time into transfer and
// waiting, and follows each wait back to the computation that began it.
#pragma once

#include "analysis/job/merge.h"
#include "analysis/job/step.h"

namespace lagline::analysis {

/// Notes in each process whether its trace is damaged.
WaitAnalysis find_waits(const format::Run& run, const Options& options,
                        const std::vector<Step>& steps, Places& places, const SiteIndex& sites);

}  // namespace lagline::analysis
