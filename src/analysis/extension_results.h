// What the extensions add to a result: one member for each.
#pragma once

#include "analysis/gpu_profile.h"

namespace lagline::analysis {

struct ExtensionResults {
  GpuProfile gpu;
};

}  // namespace lagline::analysis
