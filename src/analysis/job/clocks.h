// Puts the hosts of a run on one time line. docs/clusters.md explains how.
#pragma once

#include "analysis/job/clock_orders.h"
#include "analysis/job/clock_samples.h"

namespace lagline::analysis {

/// Sets `run.clocks`, by which `run.open` then corrects every instant. Reads nothing if the run
/// never left the host that started it. With `read_traces`, no traced message arrives early either.
void align_clocks(format::Run& run, bool read_traces = false);

/// Adds the flights of messages that were not sampled, by these clocks.
using FlightMeter = std::function<void(format::RunClocks, Flights&)>;

/// The run began by the clock of `starting_host`, and if `end_s` is given, ended then.
format::RunClocks estimate_clocks(const ClockSamples& samples, const std::string& starting_host,
                                  std::optional<double> end_s, const FlightMeter& add_flights = {});

}  // namespace lagline::analysis
