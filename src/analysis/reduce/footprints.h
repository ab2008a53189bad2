// A thin trail of each thread's samples. Where threads make no calls, only this shows whether they
// share one job, and whether one of them spun while another was held up.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "analysis/reduce/slices.h"
#include "format/catalog.h"

namespace lagline::analysis {

struct Footprint {
  float time_s = 0;
  /// Hashes of the function, and of the few instructions around the sampled one.
  uint16_t function = 0;
  uint16_t code = 0;
};

struct Trail {
  /// In time order, each standing for `step_s` on a core.
  std::vector<Footprint> prints;
  float step_s = 0;
};

/// Keeps the trails of one process, thinned to a limit.
class TrailReader {
 public:
  explicit TrailReader(size_t most_prints) : most_prints_(most_prints) {}

  /// Passes over anything but samples between calls.
  void read(const format::RawRecord& record, const format::Catalog& catalog, RunClock clock);
  /// Empty for a process with only one.
  Trail take(uint32_t thread);

 private:
  struct Kept {
    Trail trail;
    uint64_t seen = 0;
  };

  void thin();

  size_t most_prints_;
  size_t prints_ = 0;
  uint32_t stride_ = 1;
  std::map<uint32_t, Kept> threads_;
};

/// Whether two threads spend most of their time in the same functions. Absent without samples.
std::optional<bool> run_same_code(const Trail& a, const Trail& b);

/// A stretch of a thread's life, and the seconds of its life outside that.
struct TrailWindow {
  double start_s = 0;
  double end_s = 0;
  double outside_s = 0;
};

/// How much more time than at other times went to one tight loop or to the kernel, where a thread
/// that yields as it spins is not sampled.
double spinning_s(const Trail& trail, TrailWindow window);

}  // namespace lagline::analysis
