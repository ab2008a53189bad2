// Many small messages in a row, each of which pays the latency that one large message pays once.
#pragma once

#include "analysis/diagnose/account.h"
#include "analysis/job/step.h"

namespace lagline::analysis {

/// Takes what it explains out of the time for transfers.
std::optional<Finding> find_small_messages(const Step& step, const Result& result,
                                           Undisputed& rest);

}  // namespace lagline::analysis
