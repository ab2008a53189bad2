// Finds transfers that got slower although both sides were ready, from the sampled ones.
#pragma once

#include "analysis/job/step.h"

namespace lagline::analysis {

/// Turns the waiting that slow transfers explain into `network` excess, sets `untimed_wait_s`,
/// and frees the samples.
void explain_by_transfers(Step& step);

}  // namespace lagline::analysis
