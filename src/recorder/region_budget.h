// What a thread keeps of its regions that are only counted; see brief_regions.h.
#pragma once

#include "recorder/thread.h"

namespace lagline::recorder {

/// A call path that opens a region, within one other.
struct CountedRegion {
  format::LiveCell* cell;
  const Name* name;
  uint32_t id;
  /// The region around it, or kTimedAgain.
  uint32_t outer;
  /// It is not spared again before this time.
  Time timed_until;

  static constexpr uint32_t kTimedAgain = UINT32_MAX;
};

struct RegionBudget {
  struct Open {
    CountedRegion* region;
    /// The observer's last look, as it began.
    Time look;
    /// 0 unless it is timed for the estimate.
    Time begin;
  };

  const format::Shared<Time>* last_look;
  uint64_t random;
  uint32_t regions_until_timed;
  /// These lie above the thread's stack of regions.
  uint32_t depth;
  Open open[4];
  /// The first is never used.
  uint32_t count;
  CountedRegion regions[256];
};

}  // namespace lagline::recorder
