// Lets one probe hear of the calls that the others record. Without an observer the fast path pays
// nothing; with one, every call takes the slow path and every poll is timed.
#pragma once

#include "recorder/thread.h"

namespace lagline::recorder {

/// Both run on the calling thread, within the call, so what they call is not recorded as a step.
/// Regions, calls within calls and calls made while recording is paused are not reported.
struct Observer {
  void (*begin)(const Name& name);
  void (*end)(const Name& name);
};

/// Must come before the first call. `observer` must last as long as the process.
void set_observer(const Observer& observer);

// ---- For the recorder's slow paths ----

bool is_observed();
/// Sends the step that is beginning through slow::find_path and slow::finish_extras, and the next
/// one through slow::attend.
void arm_observer(Thread* thread);
void observe_begin(Thread* thread, const Name& name);
void observe_end(Thread* thread);

}  // namespace lagline::recorder
