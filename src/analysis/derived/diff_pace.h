// How fast two runs went, with what the machine took from each set apart.
#pragma once

#include <map>

#include "analysis/derived/diff.h"

namespace lagline::analysis {

using LaunchAndRank = std::pair<int, int>;

/// One rank's own time, as in `Pace`.
struct RankPace {
  double normal_s = 0;
  double steady_s = 0;
  double io_s = 0;
};

/// A run as the rank with most work of its own saw it. Launches that follow each other add up.
struct Pace {
  /// Computing, or waiting for its threads and GPU.
  double work_s = 0;
  /// The same without preemption, and then on cores of the reference speed.
  double on_core_s = 0;
  double normal_s = 0;
  /// `on_core_s` without the slow spells that the speed probe witnessed.
  double steady_s = 0;
  double communication_s = 0;
  double io_s = 0;
  /// Summed over ranks.
  double taken_s = 0;
  /// Of the rank whose busy threads have most.
  double team_cpu_s = 0;
  double team_taken_s = 0;
  std::map<LaunchAndRank, RankPace> by_rank;
};

struct Paces {
  Pace before;
  Pace after;
  /// The speed probe's time, after over before. Absent if a run has none.
  std::optional<double> probe_ratio;
  /// How closely the program's time follows the probe's, from 0 to 1.
  double sensitivity = 1;
};

Paces paces_of(const AnalysedRun& before, const AnalysedRun& after);

}  // namespace lagline::analysis
