// Compares each rank with its peers, which shows what its own past cannot: being slow all along.
#pragma once

#include "analysis/job/step.h"

namespace lagline::analysis {

/// The speed probe's time on a quiet core of these lanes, or 0.
double usual_probe_ns(const std::vector<const Track*>& tracks);

/// Where a lane's quiet level lies above its peers' and a witness agrees, turns the difference from
/// work into excess.
void compare_with_peers(Step& step);

}  // namespace lagline::analysis
