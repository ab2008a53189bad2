// The analysis of a run. docs/method.md explains its stages.
#pragma once

#include "analysis/model/options.h"
#include "analysis/model/result.h"

namespace lagline::analysis {

/// Takes any run: finished, killed, damaged or still running. The result does not depend on the
/// number of threads, nor on the crew. Throws std::runtime_error only if no process file can be
/// opened.
Result analyse(const format::Run& run, const Options& options = {});

}  // namespace lagline::analysis
