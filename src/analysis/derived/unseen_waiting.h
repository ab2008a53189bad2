// Waiting of which the samples cannot tell whether it was needed.
#pragma once

#include "analysis/model/result.h"

namespace lagline::analysis {

/// Of the ranks' first threads, as the mean over those that ran side by side.
struct UnseenWaiting {
  /// On pipes and sockets, for children and the like.
  double outside_s = 0;
  /// While threads or processes worked that were too brief to be sampled.
  double for_brief_threads_s = 0;
  double for_brief_processes_s = 0;
};

UnseenWaiting unseen_waiting(const Result& result);

}  // namespace lagline::analysis
