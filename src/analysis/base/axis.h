// Time in equal cells.
#pragma once

#include <algorithm>
#include <cstddef>

namespace lagline::analysis {

/// `count` cells of `width_s`, of which the first begins at second `first * width_s`.
struct Axis {
  double width_s = 0;
  size_t first = 0;
  size_t count = 0;

  double start_s(size_t cell) const { return (first + cell) * width_s; }
  /// The nearest cell. There must be one.
  size_t cell_at(double time_s) const {
    return std::clamp(time_s / width_s - first, 0.0, count - 1.0);
  }

  /// Calls `visit(cell, share)` for each cell that the stretch touches.
  void spread(double start_s, double end_s, auto&& visit) const {
    const double from = start_s / width_s - first;
    const double to = std::max(end_s / width_s - first, from + 1e-6);
    const double cells = count;
    if (!(to > 0 && from < cells && to > from)) return;
    for (size_t cell = std::max(from, 0.0); cell < std::min(to, cells); ++cell) {
      const double overlap = std::min<double>(to, cell + 1) - std::max<double>(from, cell);
      visit(cell, overlap / (to - from));
    }
  }
};

}  // namespace lagline::analysis
