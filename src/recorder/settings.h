// What `lagline run` asked for, through the environment.
#pragma once

#include "format/counter_settings.h"
#include "format/sample_records.h"
#include "recorder/selection.h"

namespace lagline::recorder {

struct Settings {
  /// Empty if there is no run to record into.
  char run[4096];
  char disabled[256];
  /// The full path of the program's file.
  char program[4096];
  Selection selection;
  /// `lagline run` is the parent.
  bool is_command;
  bool traced;
  uint64_t max_trace_bytes;
  int64_t sample_period_ns;
  format::List<format::CounterEvent, format::kMaxCpuCounters> counters;
  /// Instructions, cycles, cache misses and stalled cycles.
  format::CounterEvent pmu_events[4];
};

/// Read when the library is loaded, since a program may clear its environment later.
const Settings& settings();

/// Makes a run in the working directory, for a probe that the user named directly. All ranks of a
/// job choose the same one.
bool make_own_run();

}  // namespace lagline::recorder
