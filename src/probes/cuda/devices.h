// Describes the devices that the process uses, and asks NVML what happens to them. All of this runs
// on the probe's own thread.
#pragma once

#include "probes/cuda/probe.h"

namespace lagline::cuda {

/// Writes a record for each device that has come into use.
void describe_new_devices();
/// Writes a witness record for each device.
void witness_devices();
/// Lists the files that may hold the code of new kernels.
void list_new_libraries();

}  // namespace lagline::cuda
