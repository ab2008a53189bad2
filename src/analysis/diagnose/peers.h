// Compares each rank with its peers, which shows what its own past cannot: being slow all along.
#pragma once

#include "analysis/job/step.h"

namespace lagline::analysis {

/// Where a lane's quiet level lies above its peers' and a witness agrees, turns the difference from
/// work into excess.
void compare_with_peers(Step& step);

}  // namespace lagline::analysis
