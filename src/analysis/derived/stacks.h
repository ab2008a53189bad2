// The profile by call path, as a flame graph shows it.
#pragma once

#include "analysis/model/result.h"

namespace lagline::analysis {

struct Stack {
  /// Outermost first. The last is a call, or the region or function that was computing.
  std::vector<std::string> frames;
  bool is_call = false;
  /// Summed over ranks and threads. No stack holds another's time.
  double time_s = 0;
  /// The last frame is known from samples, which do not show the frames between it and the rest.
  bool is_sampled = false;
};

/// Sorted by frames.
std::vector<Stack> stacks_of(const Result& result);

}  // namespace lagline::analysis
