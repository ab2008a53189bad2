// Conditions of the machine that hold all along. Each is one finding, and not many incidents.
#pragma once

#include "analysis/job/step.h"

namespace lagline::analysis {

struct StandingFindings {
  std::optional<Finding> placement;
  /// One for each period.
  std::vector<Finding> periodic;
};

StandingFindings find_standing(Step& step);

}  // namespace lagline::analysis
