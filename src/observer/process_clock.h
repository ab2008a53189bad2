// A recorded process's clocks, as read from outside it.
#pragma once

#include "format/clocks.h"
#include "format/live.h"

namespace lagline::observer {

using format::Time;

class ProcessClock {
 public:
  explicit ProcessClock(const format::Live& live);

  /// Its timer is another kind of CPU's, as in an emulator, and only its own readings tell of that.
  bool is_foreign() const { return is_foreign_; }

  Time ticks() const {
    if (is_foreign_) return live_.own_ticks.get();
    return is_cpu_timer_ ? format::read_cpu_timer() : monotonic_ns();
  }
  format::ClockReading read() const;

  Time ticks_for_ns(int64_t ns) const { return static_cast<Time>(ns * ticks_per_ns_); }
  int64_t ns_for_ticks(Time time) const { return static_cast<int64_t>(time / ticks_per_ns_); }

  /// Relates the clock of perf's records to this one afresh, and returns the former's time.
  int64_t follow_perf_clock();
  /// For a time near the last follow_perf_clock().
  Time ticks_at(int64_t perf_ns) const {
    return perf_.ticks + ticks_for_ns(perf_ns - perf_.monotonic_ns);
  }

 private:
  int64_t monotonic_ns() const { return format::monotonic_ns() + ahead_ns_; }

  const format::Live& live_;
  bool is_cpu_timer_;
  bool is_foreign_;
  double ticks_per_ns_;
  /// By how much its monotonic clock is ahead of ours, as in another time namespace.
  int64_t ahead_ns_;
  format::ClockReading perf_;
  /// The earlier reading from which the rate is taken.
  format::ClockReading rate_base_;
};

/// The clock of perf's records, which neither a time namespace nor a preloaded library shifts.
int64_t perf_clock_ns();

/// What a process's clocks would say if it had recorded them from now on.
void fill_in_clocks(format::LiveProcess& process, bool allow_cpu_timer);

/// All the CPU time of a process; -1 if it is gone.
int64_t process_cpu_ns(int32_t pid);

}  // namespace lagline::observer
