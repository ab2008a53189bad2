// Describes the devices that the process uses, and asks NVML what happens to them.
#pragma once

#include "probes/cuda/probe.h"

namespace lagline::cuda {

/// Writes a record for each device that has come into use. It calls the driver, which CUPTI's
/// thread must not.
void describe_new_devices();
/// Writes a witness record for each device.
void witness_devices();
/// Lists the files that may hold the code of new kernels.
void list_new_libraries();

}  // namespace lagline::cuda
