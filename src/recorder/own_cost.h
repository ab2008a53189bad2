// Measures what the recorder can tell of its own cost. The calls' part is estimated afterwards.
#pragma once

#include "format/cost_records.h"
#include "recorder/recording.h"

namespace lagline::recorder {

/// For the helper thread.
format::OwnCost measure_own_cost(const Recording& recording);

}  // namespace lagline::recorder
