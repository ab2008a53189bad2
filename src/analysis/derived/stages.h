// Which parts of a run follow each other, and which run side by side.
#pragma once

#include "analysis/model/result.h"

namespace lagline::analysis {

/// By the index of the rank, a number for its stage. Stages follow each other and fill as much of
/// the run as they can. Each is a launch, or without a launcher a process, with all that ran beside
/// it.
std::vector<size_t> stages_of(const Result& result);

}  // namespace lagline::analysis
