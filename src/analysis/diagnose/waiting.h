// Gives a launch's waiting its culprits, beside what incidents explain of it.
#pragma once

#include "analysis/diagnose/account.h"
#include "analysis/diagnose/cost.h"

namespace lagline::analysis {

struct WaitingAccount {
  std::vector<Finding> findings;
  /// The episodes that stand alone, and are not among the many stalls of a finding.
  std::vector<Episode> episodes;
  /// What the machine took of the critical path outside any episode, if that is known.
  std::optional<Finding> noise;
  Undisputed rest;
  /// What a finding must gain to be worth a line.
  double least_s = 0;
  /// For MPI ranks: the time in their span beyond the work that stays after every fix.
  std::optional<double> beyond_work_s;
};

WaitingAccount account_for_waiting(const Step& step, std::vector<Episode> episodes);

}  // namespace lagline::analysis
