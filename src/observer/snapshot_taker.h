// Picks from a thread's marked steps those in which it stood at the ticks; see format::Snapshots.
#pragma once

#include <span>
#include <vector>

#include "format/timeline_records.h"
#include "observer/process_clock.h"

namespace lagline::observer {

struct MarkedStep {
  uint32_t cell = 0;
  /// The gap lasts from `since` to `begin`, and the call from then to `end`.
  Time since = 0;
  Time begin = 0;
  Time end = 0;
  int64_t gap_preempted_ns = 0;
  int64_t call_preempted_ns = 0;
  int64_t gap_blocked_ns = 0;

  void add_off_core(bool in_call, bool is_preempted, int64_t off_ns) {
    if (is_preempted) (in_call ? call_preempted_ns : gap_preempted_ns) += off_ns;
    if (!is_preempted && !in_call) gap_blocked_ns += off_ns;
  }
};

class SnapshotTaker {
 public:
  SnapshotTaker(const format::Live& live, uint32_t thread) : live_(live), thread_(thread) {}

  /// Takes the steps of one look, in their order.
  std::vector<format::Snapshots> take(std::span<const MarkedStep> steps, const ProcessClock& clock);

 private:
  void keep_within_allowance(size_t taken, int64_t now_ns);

  const format::Live& live_;
  uint32_t thread_;
  uint32_t sparseness_ = 0;
  int64_t last_tick_ = 0;
  /// Since the sparseness was last reconsidered.
  int64_t counted_since_ns_ = 0;
  size_t counted_ = 0;
};

}  // namespace lagline::observer
