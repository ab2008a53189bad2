// Lets one probe hear of the calls that the others record. Without a listener the fast path pays
// nothing; with one, every call takes the slow path and every poll is timed.
#pragma once

#include "recorder/thread.h"

namespace lagline::recorder {

/// Both run on the calling thread, within the call, so what they call is not recorded as a step.
/// Regions, calls within calls and calls made while recording is paused are not reported.
struct Listener {
  void (*begin)(const Name& name);
  void (*end)(const Name& name);
};

/// Must come before the first call. `listener` must last as long as the process.
void set_listener(const Listener& listener);

// ---- For the recorder's slow paths ----

bool has_listener();
/// Sends the step that is beginning through slow::find_path and slow::finish_extras, and the next
/// one through slow::attend.
void arm_listener(Thread* thread);
void tell_of_begin(Thread* thread, const Name& name);
void tell_of_end(Thread* thread);

}  // namespace lagline::recorder
