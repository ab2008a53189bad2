// Sums over ranks that reports show in place of a row for each rank.
#pragma once

#include "analysis/model/result.h"

namespace lagline::analysis {

struct CallTotal {
  /// Its `rank` is the one that spent most time in it.
  Call sum;
  double max_s = 0;
};

/// Most time first.
std::vector<CallTotal> call_totals(const Result& result);

/// Means over one host's ranks. What some of them lack is the mean of the others.
struct HostTotal {
  std::string host;
  /// Sorted, and each once however many steps there are.
  std::vector<int> ranks;
  double compute_s = 0;
  double most_compute_s = 0;
  /// In communication and synchronisation.
  double waiting_s = 0;
  std::optional<double> preempted_s;
  std::optional<double> peak_rss_bytes;
};

/// In the order of their first ranks.
std::vector<HostTotal> host_totals(const Result& result);

/// The sum over ranks.
WaitState total_waits(const WaitAnalysis& waits);

}  // namespace lagline::analysis
