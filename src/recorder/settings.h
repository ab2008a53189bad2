// What `lagline run` asked for, through the environment.
#pragma once

#include "format/system_files.h"

namespace lagline::recorder {

struct Settings {
  /// Empty if there is no run to record into.
  char run[4096];
  char disabled[256];
  /// This program was filtered out.
  bool skipped;
  bool traced;
  uint64_t max_trace_bytes;
};

/// Read when the library is loaded, since a program may clear its environment later.
const Settings& settings();

/// Makes a run in the working directory, for a probe that the user named directly. All ranks of a
/// job choose the same one.
bool make_own_run();

}  // namespace lagline::recorder
