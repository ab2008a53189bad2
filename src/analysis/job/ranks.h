// Decides which processes are ranks, and which launch of the job each belongs to.
#pragma once

#include "analysis/reduce/process.h"

namespace lagline::analysis {

/// Drops launchers and helpers, numbers the rest and sorts them by step and rank. Sets the result's
/// `steps`, `missing_ranks` and `other_processes`.
void keep_ranks(std::vector<Process>& processes, Result& result);

}  // namespace lagline::analysis
