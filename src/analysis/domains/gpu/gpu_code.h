// Finds each kernel's code in the program's files, for its library, resources and occupancy.
#pragma once

#include "analysis/model/gpu_profile.h"

namespace lagline::analysis {

/// Opens a file only if it is as it was during the run. Unless `thorough`, large libraries are left
/// out.
void find_gpu_code(GpuProfile& profile, bool thorough);

}  // namespace lagline::analysis
