// Many small messages in a row, each of which pays the latency that one large message pays once.
#pragma once

#include "analysis/diagnose/account.h"

namespace lagline::analysis {

/// Takes what it explains out of the time for transfers.
std::optional<Finding> find_small_messages(const Result& result, Undisputed& rest);

}  // namespace lagline::analysis
