// Tells when a thread is due a sample that the kernel will not take.
//
// For an unprivileged user perf drops each tick that falls in a system call or a page fault, and in
// most containers there is no perf at all. An interpreter's frames can be read all the same, so the
// observer wakes when the tick should have come.
#pragma once

#include <cstdint>

namespace lagline::observer {

/// All times are on the thread's own clock, which stands while it is off its core.
class MissedTicks {
 public:
  /// A tick has come. Returns false if a missed one has just been counted in its place.
  bool note_tick(int64_t own_ns, int64_t period_ns);
  /// Returns the time that the ticks missed since the last one stand for, and counts them as come.
  int64_t take(int64_t own_ns, int64_t period_ns);
  /// How long from the last take() until the next tick is overdue, if the thread keeps its core.
  int64_t patience_ns() const { return patience_ns_; }

 private:
  int64_t last_tick_ns_ = 0;
  bool was_missed_ = false;
  int64_t patience_ns_ = 0;
  int64_t least_patience_ns_ = 0;
};

}  // namespace lagline::observer
