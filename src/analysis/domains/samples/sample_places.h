// Call paths tell only between which calls time was lost. Samples tell in which function.
#pragma once

#include <limits>
#include <span>

#include "analysis/model/result.h"

namespace lagline::analysis {

struct PlaceQuery {
  /// Which samples show the loss.
  enum class Shown : uint8_t { on_core, asleep, anyhow };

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
};

struct RefinedPlace {
  Where where;
  /// A clause for a reader, or empty.
  std::string evidence;
};

/// Points the place at the innermost function of the user's that holds most of what grew: against
/// the same ranks at other times or, for the whole run, against the other ranks. If nothing grew,
/// at the one that holds most of the time. Adds the stack. What the samples do not show stays.
///
/// It needs `Result::samples` and `Result::sites`.
RefinedPlace refine_place(const Result& result, const PlaceQuery& query);

/// Does that for all incidents and findings.
void refine_places(Result& result);

}  // namespace lagline::analysis
