#pragma once

#include "recorder/recording.h"

namespace lagline::recorder {

/// The active recording, unless this is the child of a vfork, which only borrows its memory.
Recording* own_recording();

/// Whether the library's constructor has run.
bool is_loaded();

/// Ends the recording, and waits until the helper thread is gone. Returns false if there was none.
bool give_up_thread(std::string_view reason);

/// Has the last blocks written, waiting a bounded time for that.
void finish_recording(format::Ending ending, int code);

}  // namespace lagline::recorder
