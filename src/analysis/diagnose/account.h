// The run's wall time in parts that add up to it.
#pragma once

#include "analysis/model/result.h"

namespace lagline::analysis {

/// By launch: the rank that held the job up at each time, in time order.
using Paths = std::map<int, std::vector<Moment>>;

/// The parts of a run that no incident or finding has.
struct Undisputed {
  /// When each MPI launch was at work. With none, the whole run counts as that.
  std::vector<std::pair<double, double>> work_spans_s;
  double transfer_s = 0;
  double minor_s = 0;
  double unexplained_s = 0;
  Paths paths = {};

  void add(const Undisputed& other);
};

/// Takes the result's incidents and findings as they finally are.
Account account_of(const Result& result, const Undisputed& rest);

}  // namespace lagline::analysis
