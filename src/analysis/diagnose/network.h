// Finds transfers that got slower although both sides were ready, from the sampled ones.
#pragma once

#include "analysis/job/step.h"

namespace lagline::analysis {

/// Turns the waiting that slow transfers explain into `network` excess, and frees the samples.
void explain_by_transfers(Step& step);

/// For how long all ranks at once stood in calls that are usually far shorter, with no slow
/// transfer sampled and no witness to explain it.
double stalled_together_s(const Step& step);

}  // namespace lagline::analysis
