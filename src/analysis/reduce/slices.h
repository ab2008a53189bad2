// Reads a process's timeline as whole slices, with values that a damaged file cannot make absurd.
#pragma once

#include <functional>
#include <map>
#include <vector>

#include "analysis/reduce/lane.h"
#include "format/process_file.h"
#include "format/timeline_records.h"

namespace lagline::analysis {

inline constexpr double kSecondsPerNs = 1e-9;
/// No run is longer: a year.
inline constexpr int64_t kLongestNs = 365LL * 24 * 3600 * 1'000'000'000;

/// Puts one process's instants on the run's axis. Any correction of its clock goes into the offset.
struct RunClock {
  int64_t to_run_ns = 0;

  /// Between 0 and kLongestNs.
  int64_t ns(format::Time instant) const {
    // Unsigned, so that a forged time wraps.
    const uint64_t sum = uint64_t{0} + instant + to_run_ns;
    if (sum <= kLongestNs) [[likely]]
      return static_cast<int64_t>(sum);
    return static_cast<int64_t>(sum) < 0 ? 0 : kLongestNs;
  }
  double seconds(format::Time instant) const { return ns(instant) * kSecondsPerNs; }
};

/// Durations between 0 and kLongestNs, and parts no larger than their wholes.
format::Sums plausible(format::Sums sums);

struct Slice {
  uint32_t thread = 0;
  double start_s = 0;
  double end_s = 0;
  /// The speed probe's mean time meanwhile, or else before. 0 if it has not run.
  double probe_ns = 0;
  std::vector<format::SliceRow> rows;
};

/// A witness record, in seconds.
struct Look : Witnessed {
  double start_s = 0;
  double end_s = 0;
  bool exact = false;
  float preempted_s = 0;
  float mean_probe_ns = 0;
  /// On a core, and the kernel's part of that. Both are 0 in older runs.
  float cpu_s = 0;
  float system_s = 0;
  float writes = 0;
  /// From the CPU's counters, or 0.
  float instructions = 0;
  float cycles = 0;
  float cache_misses = 0;
  float stalled_cycles = 0;

  /// Takes in the look that follows it, unless only one of them is exact.
  bool join(const Look& next);
};

Look look_of(const format::Witness& witness, RunClock clock);

/// By thread, in time order.
using Looks = std::map<uint32_t, std::vector<Look>>;

/// Puts what lies above the peak so far down to the faults of each thread's latest look, and raises
/// the peak.
void note_growth(const format::Memory& memory, int64_t& peak_rss_bytes, Looks& looks);

/// Records that are no part of a slice go to `other`.
void read_slices(const format::ProcessFile& file, RunClock clock,
                 const std::function<void(Slice&)>& visit,
                 const std::function<void(const format::RawRecord&)>& other = {});

/// Without timed context switches, rows hold no off-core time. This shares out what the scheduler's
/// totals show. `sleeps(cell)` says whether a cell's call is one that gives up its core.
void estimate_off_core(Slice& slice, const std::vector<Look>& looks, bool switches_are_timed,
                       const std::function<bool(uint32_t)>& sleeps);

}  // namespace lagline::analysis
