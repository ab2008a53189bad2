// The profile by call path, as a flame graph shows it.
#pragma once

#include "analysis/model/result.h"

namespace lagline::analysis {

struct Stack {
  /// Outermost first. A stack that is cut begins with `kUnknownCallers`.
  std::vector<std::string> frames;
  /// Of the last frame.
  FrameKind kind = FrameKind::code;
  /// Summed over ranks and threads. No stack holds another's time.
  double time_s = 0;
};

/// The sampled stacks, by function. Empty for a run that has none. Those with less than
/// `least_share` of the time count for their callers.
std::vector<Stack> sampled_stacks(const Result& result, bool with_idle_threads,
                                  double least_share = 0);

/// The paths of the intercepted calls with their exact times, and the computation between them
/// under the function that made both.
std::vector<Stack> call_paths(const Result& result);

/// The first of the two, unless there are too few samples to show anything.
std::vector<Stack> stacks_of(const Result& result, bool with_idle_threads = false);

}  // namespace lagline::analysis
