#pragma once

#include "recorder/recording.h"

namespace lagline::recorder {

/// The active recording, unless this is the child of a vfork, which only borrows its memory.
Recording* own_recording();

/// Whether the library's constructor has run.
bool is_loaded();

/// Has the last blocks written, waiting a bounded time for that.
void finish_recording(format::Ending ending, int code);

/// Says that the process is about to become another program, or that this has failed.
void expect_exec(bool is_coming);

/// Ends the recording, and all system calls of ours in this process and its children.
void take_hands_off(std::string_view reason);

/// Does what the observer has asked for since the last call. Returns whether recording goes on.
bool heed_observer(Recording& recording);

}  // namespace lagline::recorder
