// Finds a step's incidents and findings.
#pragma once

#include "analysis/diagnose/account.h"
#include "analysis/job/step.h"

namespace lagline::analysis {

/// Appends them to the result. The lanes' excess is final afterwards.
Undisputed find_variance(Step& step, Result& result);

}  // namespace lagline::analysis
