// Tells a slow link from crowded cores, which slow transfers too.
#pragma once

#include "analysis/diagnose/timed_calls.h"

namespace lagline::analysis {

/// Ranks that share cores push each other off them while they spin. That costs nothing while they
/// would have waited for a link anyway, so such time is taken out of their lanes' preemption.
void excuse_preempted_waiting(Step& step, const TimedCalls& timed);

}  // namespace lagline::analysis
