// Reads a process's GPU records into the analysis.
#pragma once

#include "analysis/reduce/extension.h"

namespace lagline::analysis {

std::unique_ptr<Extension> make_gpu_extension();
/// Sorts the profile, finds the kernels' code, and adds the findings and the counters' owners.
void conclude_gpu(Result& result, const Options& options);

}  // namespace lagline::analysis
