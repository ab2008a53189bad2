// How one program's time changes with the cores that it is given. docs/runs.md has the method.
#pragma once

#include "analysis/derived/tree_change.h"

namespace lagline::analysis {

/// The runs of one size. Times are their means.
struct ScalingPoint {
  size_t ranks = 0;
  size_t threads = 0;
  size_t runs = 0;
  double wall_s = 0;
  /// What it would take if it scaled perfectly from the smallest size.
  double ideal_s = 0;
  /// The account of `wall_s`.
  double start_and_end_s = 0;
  double work_s = 0;
  double transfer_s = 0;
  double losses_s = 0;
  /// The largest part of `losses_s`, by the account's name for it.
  std::string largest_loss;
  double speed_up = 0;
  double efficiency = 0;
  /// The same for the time between start-up and finish.
  double inner_efficiency = 0;

  size_t cores() const { return ranks * threads; }
};

struct ScalingStudy {
  std::string program;
  /// The work grows with the cores.
  bool is_weak = false;
  /// Fewest cores first.
  std::vector<ScalingPoint> points;
  /// What takes longer at the largest size than it would ideally, which is `before_s`.
  std::vector<ChangedPath> limits;
};

/// Takes one run at a time, so that they need not all be in memory.
class ScalingTally {
 public:
  /// Leaves out a run that is incomplete, or of several launches.
  void add(const Result& result);
  /// A study for each program that ran at several sizes.
  std::vector<ScalingStudy> conclude(bool is_weak) const;

 private:
  /// Summed over the runs.
  struct Sums {
    ScalingPoint point;
    std::map<std::string, double> losses_s;
    TreeChange tree;
    size_t runs_with_stacks = 0;
  };

  /// By program, and then by cores and ranks.
  std::map<std::string, std::map<std::pair<size_t, size_t>, Sums>> sums_;
};

}  // namespace lagline::analysis
