// What NVML witnessed of a device during each of its intervals.
#pragma once

#include "analysis/domains/gpu/gpu_timeline.h"

namespace lagline::analysis {

struct GpuConditions {
  /// Another process had a context on the device, and was not seen to be idle.
  bool shared = false;
  /// How far throttling held the clock below its usual level: 0.25 for a quarter.
  double throttled_share = 0;

  bool disturbed() const { return shared || throttled_share > 0; }
};

/// One for each interval. What they rest on goes into `remarks`.
std::vector<GpuConditions> find_gpu_conditions(const GpuTimeline& timeline,
                                               std::vector<Remark>& remarks);

}  // namespace lagline::analysis
