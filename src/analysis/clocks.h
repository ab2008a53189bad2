// Puts the hosts of a run on one time line. docs/clusters.md explains how.
#pragma once

#include "analysis/clock_samples.h"

namespace lagline::analysis {

/// Sets `run.clocks`, by which `run.open` then corrects every instant. Reads nothing if the run
/// never left the host that started it.
void align_clocks(format::Run& run);

/// The run began by the clock of `starting_host`, and if `end_s` is given, ended then.
format::RunClocks estimate_clocks(const ClockSamples& samples, const std::string& starting_host,
                                  std::optional<double> end_s);

}  // namespace lagline::analysis
