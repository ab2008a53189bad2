// Finds a process's outer loop among the things that recur in it.
#pragma once

#include <map>

#include "analysis/model/loop.h"

namespace lagline::analysis {

/// The occurrences of one call, or of one kernel.
struct BeatSeries {
  struct Interval {
    double end_s = 0;
    float length_s = 0;
    /// Of the occurrence that ends it.
    uint64_t number = 0;
  };

  /// In time order, and thinned in a long run.
  std::vector<Interval> intervals;
  /// The number and the time of its first and its last known occurrence.
  uint64_t first = 0;
  uint64_t last = 0;
  double first_s = 0;
  double last_s = 0;
  /// One record is kept in so many.
  uint64_t stride = 1;
  uint64_t records = 0;

  /// It has now occurred `count` times, last at `time_s`. `lengths_s` has the latest first.
  void add(uint64_t count, double time_s, const std::vector<double>& lengths_s);
};

/// The calls of a thread, or the kernels of a process.
struct Recurrences {
  /// By id: the few that were followed, and how often they occurred.
  std::map<uint32_t, BeatSeries> series;
  std::map<uint32_t, uint64_t> counts;
  /// How often each of all occurred. A kernel is one here, whatever its geometry.
  std::vector<uint64_t> tallies;
};

/// An interpreted program has its inner loops, such as that over a network's layers, in libraries.
std::optional<Loop> find_loop(const Recurrences& all, bool is_interpreted);

}  // namespace lagline::analysis
