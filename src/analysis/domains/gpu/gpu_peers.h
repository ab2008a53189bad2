// Compares the ranks' GPUs with each other, for what is slow all along.
#pragma once

#include "analysis/model/result.h"

namespace lagline::analysis {

/// Adds the finding "slow-gpu" if the same kernels take longer on some ranks, and others wait.
void find_slow_gpus(Result& result);

}  // namespace lagline::analysis
