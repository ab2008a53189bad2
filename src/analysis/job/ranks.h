// Decides which processes are ranks, and which launch of the job each belongs to.
#pragma once

#include "analysis/reduce/process.h"

namespace lagline::analysis {

/// A recorded process that is no rank.
struct Helper {
  /// With the step and the number of the rank that started it, or else the number -1.
  Rank rank;
  std::vector<Track> tracks;
  std::vector<std::unique_ptr<Extension>> extensions;
};

/// Takes out launchers and helpers, numbers the rest and sorts them by step and rank. Sets the
/// result's `steps`, `has_launcher`, `missing_ranks` and `other_processes`.
std::vector<Helper> keep_ranks(std::vector<Process>& processes, Result& result);

}  // namespace lagline::analysis
