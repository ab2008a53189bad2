// Conditions of the machine that hold all along. Each is one finding, and not many incidents.
#pragma once

#include "analysis/job/step.h"

namespace lagline::analysis {

/// One finding for each period.
std::vector<Finding> find_periodic_noise(const Step& step);

}  // namespace lagline::analysis
