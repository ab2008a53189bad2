// What the diagnosis asks the domains about the code behind a loss, and what they answer.
#pragma once

#include <limits>
#include <span>

#include "analysis/model/variance.h"

namespace lagline::analysis {

struct PlaceQuery {
  /// Which samples show the loss.
  enum class Shown : uint8_t {
    on_core,
    asleep,
    anyhow,
    /// Between any calls: those of threads that hold their rank up, and do not wait for others.
    holding,
  };

  /// Absent for every launch of the job.
  std::optional<int> step;
  std::vector<int> ranks;
  /// As in `Incident::lanes`. Empty for all threads.
  std::vector<std::string> lanes;
  double start_s = 0;
  double end_s = std::numeric_limits<double>::infinity();
  /// A call, the computation after one, or nothing.
  Where where;
  Shown shown = Shown::anyhow;
  /// As a slow core does. No function has then grown, and the largest is taken.
  bool slows_all_code = false;
  /// Sorted. If there are any, the loss lies only within them.
  std::span<const Moment> moments;
  /// Of an incident.
  std::optional<Cause> cause;
};

struct RefinedPlace {
  Where where;
  /// Clauses for a reader, or empty: why the place is this one, and which part of the cause it is.
  std::string evidence;
  std::string detail;
  /// Its function hardly runs outside the loss.
  bool is_new_code = false;
};

}  // namespace lagline::analysis
