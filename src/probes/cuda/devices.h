// Describes the devices that the process uses, and the files that hold their code.
#pragma once

#include "probes/cuda/probe.h"

namespace lagline::cuda {

/// Writes a record for each device that has come into use, and has the observer witness it. It
/// calls the driver, which CUPTI's thread must not.
void describe_new_devices();
/// Lists the files that may hold the code of new kernels.
void list_new_libraries();

}  // namespace lagline::cuda
