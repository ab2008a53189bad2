// Charges every second that a GPU waited for its host to what the host was doing.
#pragma once

#include "analysis/model/result.h"

namespace lagline::analysis {

/// Summed over ranks, most time first.
std::vector<GpuIdleCharge> charge_gpu_idle_time(const Result& result);

}  // namespace lagline::analysis
