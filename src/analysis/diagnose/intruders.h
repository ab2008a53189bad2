// Finds code that takes a rank's time and is no part of the program's work, such as a signal
// handler or a garbage collector. Samples show it where no class has a baseline.
#pragma once

#include <map>

#include "analysis/reduce/slices.h"
#include "analysis/reduce/track.h"
#include "format/catalog.h"

namespace lagline::analysis {

struct Step;

/// One process's samples, while it is being read.
class SampledFunctions {
 public:
  /// Takes any record of the timeline, and keeps the samples.
  void read(const format::RawRecord& raw, RunClock clock);

  /// Sets the track's `functions` and `intrusions`.
  void describe(const format::Catalog& catalog, Track& track) const;

  struct Sighting {
    float time_s = 0;
    float period_s = 0;
    uint32_t spot = 0;
    /// Twice the site, and 1 more inside its call.
    uint32_t context = 0;
  };

 private:
  /// By thread.
  std::map<uint32_t, std::vector<Sighting>> sightings_;
};

/// Keeps the intrusions of functions that the other ranks do not run, and takes their time as
/// excess where no baseline has shown it.
void judge_intrusions(Step& step);

}  // namespace lagline::analysis
