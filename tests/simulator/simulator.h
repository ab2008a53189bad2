// Simulates a job and writes its run through the product's own writer. The same job always gives
// the same records, so tests of the analysis never depend on the machine.
#pragma once

#include <filesystem>

#include "simulator/job.h"

namespace lagline::simulator {

/// Returns the second at which the job ends. An existing run is added to; with an empty `folder`,
/// nothing is written.
double simulate(const Job& job, const std::filesystem::path& folder);

}  // namespace lagline::simulator
