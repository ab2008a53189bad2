#pragma once

#include "recorder/recording.h"

namespace lagline::recorder {

/// The active recording, unless this is the child of a vfork, which only borrows its memory.
Recording* own_recording();

/// Has the last blocks written, waiting a bounded time for that.
void finish_recording(format::Ending ending, int code);

}  // namespace lagline::recorder
