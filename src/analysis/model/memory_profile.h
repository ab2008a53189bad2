// The memory that a program allocated by name: plain values.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace lagline::analysis {

/// The allocations that share a label.
struct ViewUse {
  std::string label;
  uint64_t count = 0;
  uint64_t bytes = 0;
};

/// One memory space of one rank. Lists of views have the largest first; if they are long, the last
/// one, "(other)", stands for the rest.
struct SpaceUse {
  int rank = 0;
  std::string space;
  uint64_t peak_bytes = 0;
  double peak_s = 0;
  uint64_t allocations = 0;
  /// Allocations that were too many to follow. With any, the sizes are lower bounds.
  uint64_t untracked = 0;
  /// From each time on, the space held that many bytes. It includes the peak.
  std::vector<double> times_s;
  std::vector<uint64_t> bytes;
  std::vector<ViewUse> at_peak;
  /// Absent unless the rank ended normally.
  std::optional<std::vector<ViewUse>> never_freed;
};

/// For each space, the rank with the highest peak. The highest comes first.
std::vector<const SpaceUse*> fullest_spaces(const std::vector<SpaceUse>& all);
/// The highest level within each of `bins` equal parts of the time from 0 to `end_s`.
std::vector<uint64_t> highest_levels(const SpaceUse& use, double end_s, size_t bins);

struct Leak {
  std::string space;
  /// Summed over `ranks`.
  ViewUse view;
  std::vector<int> ranks;
};

/// The largest first.
std::vector<Leak> leaks_of(const std::vector<SpaceUse>& all);

}  // namespace lagline::analysis
