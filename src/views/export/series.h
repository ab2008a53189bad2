// What was measured of a rank over time, as the exports' counter tracks.
#pragma once

#include "views/export/export.h"

namespace lagline::views {

struct SeriesValue {
  /// Printable.
  std::string name;
  const char* unit = "";
  /// From the run's start. The value holds from then on.
  int64_t ns = 0;
  double value = 0;
};

/// Visits each series in time order. `row` is an index into the result's ranks.
void walk_series(const Export& job, size_t row, const format::ProcessFile& file,
                 const std::function<void(const SeriesValue&)>& visit);

}  // namespace lagline::views
