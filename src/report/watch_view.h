// A running job on a terminal, or as lines for a log. docs/watch.md describes both.
#pragma once

#include <cstdio>

#include "analysis/result.h"

namespace lagline::report {

struct Terminal {
  size_t rows = 24;
  bool colour = false;
};

/// Those that run here, and those on other hosts whose end has not been written.
size_t unended_ranks(const analysis::Result& result);

/// The lines of one screen, at most 80 columns wide.
std::vector<std::string> watch_screen(analysis::Result result, const Terminal& terminal);

/// Writes a line for each look at the job, and more only for what is new.
class WatchLog {
 public:
  explicit WatchLog(std::FILE* out) : out_(out) {}

  void add(analysis::Result result);

 private:
  std::FILE* out_;
  std::vector<analysis::Incident> told_;
  /// When each rank stopped, as last told.
  std::vector<double> stopped_s_;
};

}  // namespace lagline::report
