// The run's wall time in parts that add up to it.
#pragma once

#include "analysis/model/result.h"

namespace lagline::analysis {

/// The parts of a run that no incident or finding has.
struct Undisputed {
  /// When each MPI launch was at work. With none, the whole run counts as that.
  std::vector<std::pair<double, double>> work_spans_s;
  double transfer_s = 0;
  double minor_s = 0;
  double unexplained_s = 0;

  void add(const Undisputed& other);
};

/// Ranks that wait for a GPU which a domain found slow are no imbalance besides. What is left of
/// one beyond the GPU's loss stays, if it is most of it.
std::vector<Finding> without_repeats(const std::vector<Finding>& findings);

/// Takes the result's incidents and findings as they finally are.
Account account_of(const Result& result, const Undisputed& rest);

}  // namespace lagline::analysis
