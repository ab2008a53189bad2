// A job's outer loop: plain values. Times are seconds from the run's start.
#pragma once

#include "analysis/model/variance.h"

namespace lagline::analysis {

/// Some measured steps in a row.
struct StepStretch {
  double end_s = 0;
  double median_s = 0;
  double longest_s = 0;
};

struct Loop {
  /// Where it was seen.
  int rank = 0;
  int step = 0;
  /// All its steps, and those whose length was measured.
  uint64_t count = 0;
  uint64_t measured = 0;
  /// From when the first steps' set-up was over until the last step.
  double start_s = 0;
  double end_s = 0;
  double median_s = 0;
  double p99_s = 0;
  /// The medians of the first and the last quarter of the steps.
  double early_s = 0;
  double late_s = 0;
  /// At most a few hundred, in time order.
  std::vector<StepStretch> stretches;
  /// It drives a GPU, or PyTorch's ranks, from Python. What comes before it is start-up.
  bool is_training = false;

  /// The share of the steps that took far longer than those around them, and their extra time.
  double slow_share = 0;
  double slow_extra_s = 0;
  /// Those that were measured.
  std::vector<Moment> slow;
  /// What they had that the others did not. Empty if nothing stands out.
  Where slow_where;
  std::string slow_evidence;
};

}  // namespace lagline::analysis
