// A thread that makes no calls has no classes, and so no baseline. But what it prints, and what
// else it runs in each step, still keep time.
#pragma once

#include "analysis/reduce/slices.h"

namespace lagline::analysis {

/// A sample between calls.
struct FunctionSeen {
  float time_s = 0;
  uint64_t function = 0;
};

/// Between two seconds, the same work took `factor` times as long as in the rest of `from_s` to
/// `until_s`.
struct Slowing {
  double from_s = 0;
  double start_s = 0;
  double end_s = 0;
  double until_s = 0;
  double factor = 1;
};

/// By the rhythm of its writes, or else by how often the samples meet its other functions. Absent
/// unless the factor is at least `least_factor`, and the same code runs before and after.
std::optional<Slowing> find_slowing(const std::vector<Look>& looks,
                                    const std::vector<FunctionSeen>& samples, double least_factor);

/// Makes that the baseline of the lane's work that has none.
void add_slowing(const Slowing& slowing, Lane& lane);

}  // namespace lagline::analysis
