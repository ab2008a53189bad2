// Gives a launch's waiting its culprits, beside what incidents explain of it.
#pragma once

#include "analysis/diagnose/account.h"
#include "analysis/diagnose/cost.h"
#include "analysis/diagnose/standing.h"

namespace lagline::analysis {

struct WaitingAccount {
  std::vector<Finding> findings;
  /// The episodes that stand alone, and are not among the many stalls of a finding.
  std::vector<Episode> episodes;
  Undisputed rest;
};

/// The findings include those of `standing`, with what they took of the critical path.
WaitingAccount account_for_waiting(const Step& step, std::vector<Episode> episodes,
                                   StandingFindings standing);

}  // namespace lagline::analysis
