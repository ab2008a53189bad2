// A running job on a terminal, or as lines for a log. docs/watch.md describes both.
#pragma once

#include <cstdio>

#include "analysis/model/result.h"

namespace lagline::views {

struct Terminal {
  size_t rows = 24;
  bool colour = false;
};

/// What one look at a job has found.
struct WatchState {
  analysis::Result result;
  /// The second of the run at which the result's heat map begins.
  double map_start_s = 0;
  /// The unended rank that has written nothing for longest.
  int silent_rank = 0;
  double silent_s = 0;
  /// How long the look took, and how old what it shows can get before the next one is shown.
  double look_s = 0;
  double lag_s = 0;
};

size_t unended_ranks(const analysis::Result& result);
/// It has made no progress for long enough to be shown where it stands.
bool has_stalled(const analysis::Rank& rank, const analysis::Result& result);
/// Whether two looks have found the same one.
bool is_same_incident(const analysis::Incident& a, const analysis::Incident& b);

/// The lines of one screen, at most 80 columns wide.
std::vector<std::string> watch_screen(WatchState state, const Terminal& terminal);

/// Writes a line for each look at the job, and more only for what is new.
class WatchLog {
 public:
  explicit WatchLog(std::FILE* out) : out_(out) {}

  void add(WatchState state);

 private:
  std::FILE* out_;
  std::vector<analysis::Incident> told_;
  std::set<std::pair<std::string, std::vector<int>>> told_findings_;
  /// What tells the standstill that was last told from another.
  std::vector<int> standstill_;
};

}  // namespace lagline::views
