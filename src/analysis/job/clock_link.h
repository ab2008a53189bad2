// What the synchronisations between two hosts say about their clocks.
//
// The offset is the second host's clock minus the first's. A message cannot arrive before it is
// sent, so each one from the first host puts a ceiling on the offset, and each one back a floor.
#pragma once

#include <vector>

#include "format/host_clock.h"

namespace lagline::analysis {

struct OffsetPoint {
  /// On the first host's clock.
  double at_s = 0;
  double offset_s = 0;
  /// How long the receiving call took, and the quickest call on any side, which did not wait.
  float duration_s = 0;
  float quickest_s = 0;
};

struct ClockLink {
  /// Each sorted by time.
  std::vector<OffsetPoint> ceilings;
  std::vector<OffsetPoint> floors;
  /// How much later the second host left a collective. That is no limit, but about the offset.
  std::vector<OffsetPoint> exits;

  bool two_way() const { return !ceilings.empty() && !floors.empty(); }
};

struct LinkFit {
  /// From the first host's clock to the second's.
  format::ClockMap map;
  /// About how far off it may be, for choosing among links.
  double doubt_s = 0;
};

/// Leaves the clocks as they are where the link gives no reason to doubt them, unless one of them
/// `is_known_wrong`.
LinkFit fit_link(const ClockLink& link, bool is_known_wrong);

}  // namespace lagline::analysis
