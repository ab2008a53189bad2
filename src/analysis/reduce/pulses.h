// Finds bursts that recur at a steady period.
#pragma once

#include <optional>
#include <vector>

namespace lagline::analysis {

/// An amount of time, lost at some moment of an interval.
struct Interval {
  double start_s = 0;
  double end_s = 0;
  double amount_s = 0;
};

struct Pulses {
  double period_s = 0;
  size_t count = 0;
  double total_s = 0;
  double first_s = 0;
  /// The indices of the intervals that hold them.
  std::vector<size_t> intervals;
};

/// Takes consecutive intervals. Bursts that are out of step, or of another size, are left out.
std::optional<Pulses> find_pulses(const std::vector<Interval>& series);

}  // namespace lagline::analysis
