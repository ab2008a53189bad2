// How fast two runs went, with what the machine took from each set apart.
#pragma once

#include <map>

#include "analysis/derived/core_response.h"
#include "analysis/derived/diff.h"

namespace lagline::analysis {

using LaunchAndRank = std::pair<int, int>;

/// One rank's own time, as in `Pace`.
struct RankPace {
  size_t stage = 0;
  double on_core_s = 0;
  double normal_s = 0;
  double io_s = 0;
};

/// A run as the rank with most work of its own saw it. Launches that follow each other add up.
struct Pace {
  /// Computing, or waiting for its threads and GPU.
  double work_s = 0;
  /// The same without preemption, and then on cores of the reference speed.
  double on_core_s = 0;
  double normal_s = 0;
  /// What `normal_s` rests on.
  CoreResponse::Exposure exposure_s{};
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
  /// Of the change in `normal_s`, since the code's response to the cores is known only roughly.
  double core_doubt_s = 0;
};

Paces paces_of(const AnalysedRun& before, const AnalysedRun& after);

}  // namespace lagline::analysis
