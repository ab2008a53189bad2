// Which functions a thread's samples lie in, and whether one of them turns up everywhere for a
// while.
#pragma once

#include <map>

#include "analysis/reduce/rhythm.h"
#include "analysis/reduce/track.h"
#include "format/catalog.h"

namespace lagline::analysis {

/// One process's samples, while it is being read.
class SampledFunctions {
 public:
  /// Takes any record of the timeline, and keeps the samples.
  void read(const format::RawRecord& raw, RunClock clock);

  std::vector<FunctionSeen> of_thread(const format::Catalog& catalog, uint32_t thread) const;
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
  struct Kept {
    std::vector<Sighting> sightings;
    /// One of so many samples is kept.
    uint32_t every = 1;
    uint64_t seen = 0;
  };

  static void thin_out(Kept& kept);

  /// By thread.
  std::map<uint32_t, Kept> sightings_;
};

}  // namespace lagline::analysis
