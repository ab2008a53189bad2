// What the threads within each rank lose to each other, as far as the job feels it.
#pragma once

#include "analysis/diagnose/reckoning.h"

namespace lagline::analysis {

struct TeamDelays {
  std::vector<Finding> findings;
  /// The delays between the ranks, less what their threads' delays explain of them.
  std::vector<Delay> of_ranks;
};

TeamDelays charge_teams(const Step& step, const Reckoning& ranks,
                        const std::vector<Episode>& set_aside, double least_s);

}  // namespace lagline::analysis
