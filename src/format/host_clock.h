// How the clocks of a run's hosts relate to its one time line.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

namespace lagline::format {

/// Maps seconds on one clock to seconds on another: straight between its knots, and beyond them.
struct ClockMap {
  struct Knot {
    double from_s = 0;
    double to_s = 0;
  };

  /// At least two, rising in both values.
  std::vector<Knot> knots = {{0, 0}, {1, 1}};

  double operator()(double from_s) const {
    const auto next = std::partition_point(knots.begin() + 1, knots.end() - 1,
                                           [&](const Knot& knot) { return knot.from_s < from_s; });
    const Knot& last = next[-1];
    const double rate = (next->to_s - last.to_s) / (next->from_s - last.from_s);
    return last.to_s + rate * (from_s - last.from_s);
  }

  ClockMap inverse() const {
    ClockMap map = *this;
    for (Knot& knot : map.knots) std::swap(knot.from_s, knot.to_s);
    return map;
  }
};

struct HostClock {
  std::string host;
  /// From the host's Unix time, counted from the run's start, to the run's time line.
  ClockMap to_run;
  /// How far the clock was ahead of the time line at second 0, and by how much it ran faster.
  double offset_s = 0;
  double drift = 0;
  /// The most by which its corrected times can differ from the reference host's. Absent if there
  /// is no such limit, and `reason` then says why.
  std::optional<double> error_s;
  std::string reason;
};

struct RunClocks {
  /// The host whose clock the others are set by.
  std::string reference;
  /// Sorted by name. Empty if the run never left the host that started it.
  std::vector<HostClock> hosts;
  /// The orders of events between hosts that were checked, such as a send before its receive, and
  /// those that the time line still has the wrong way round.
  uint64_t checked = 0;
  uint64_t reversed = 0;
};

}  // namespace lagline::format
