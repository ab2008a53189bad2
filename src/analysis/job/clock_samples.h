// Gathers the sampled synchronisations between hosts, from as few processes as will do.
#pragma once

#include <cmath>
#include <map>

#include "analysis/job/clock_link.h"
#include "format/run.h"

namespace lagline::analysis {

struct SampledHost {
  std::string name;
  /// The lowest rank that a launcher gave one of its processes.
  int32_t first_rank = INT32_MAX;
  /// When its first process began and its last one wrote, by its own clock, from the run's start.
  double start_s = INFINITY;
  double end_s = -INFINITY;
};

struct ClockSamples {
  /// Sorted by name.
  std::vector<SampledHost> hosts;
  /// By two indices into `hosts`, the lower one first.
  std::map<std::pair<uint32_t, uint32_t>, ClockLink> links;
  /// Whether any process has a trace.
  bool traced = false;
};

ClockSamples sample_clocks(const format::Run& run);

}  // namespace lagline::analysis
