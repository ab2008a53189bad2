// The helper thread. It sleeps nearly all the time, looks at the cells and the witnesses ten times
// a second, and appends to the process's file once a second, whether or not the program makes
// calls.
#pragma once

#include "recorder/output.h"
#include "recorder/recording.h"

namespace lagline::recorder {

/// Reserves the helper's memory. Returns the output that it will write to, or null.
Output* prepare_helper();
bool start_helper(Recording& recording);

int32_t helper_tid();
bool on_helper_thread();
/// For the helper itself, which cannot wait for itself to make room.
bool drain_queues_now();

}  // namespace lagline::recorder
