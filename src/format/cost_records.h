// What a process measured of Lagline's own cost: type 100.
#pragma once

#include "format/records.h"

namespace lagline::format {

/// In the catalog. A later one replaces an earlier.
struct OwnCost {
  static constexpr RecordType kType = RecordType{100};
  /// The CPU time of starting the recording, on one of the program's threads.
  int64_t start_ns = 0;
  /// The observer's for this process, so far. In runs of earlier releases, a thread's within it.
  int64_t helper_ns = 0;
  /// The speed probe and unwinding: on all of the program's threads, and on the one with most.
  int64_t asides_ns = 0;
  int64_t most_asides_ns = 0;
  /// One reading of the recording clock on this host, in picoseconds.
  int64_t timer_ps = 0;
  /// The interrupt for one sample, or 0 if it was not timed.
  int64_t interrupt_ns = 0;
  /// The part of `helper_ns` on CPUs that the job left idle.
  int64_t aside_ns = 0;

  void fields(auto&& visit) {
    visit(start_ns, helper_ns, asides_ns, most_asides_ns, timer_ps, interrupt_ns, aside_ns);
  }
};

}  // namespace lagline::format
