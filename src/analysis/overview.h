// Sums over ranks that reports show in place of a row for each rank.
#pragma once

#include "analysis/result.h"

namespace lagline::analysis {

struct CallTotal {
  /// Its `rank` is the one that spent most time in it.
  Call sum;
  double max_s = 0;
};

/// Most time first.
std::vector<CallTotal> call_totals(const Result& result);

/// The sum over ranks.
WaitState total_waits(const WaitAnalysis& waits);

}  // namespace lagline::analysis
