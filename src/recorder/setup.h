#pragma once

#include "format/board.h"
#include "recorder/recording.h"

namespace lagline::recorder {

/// Makes the process's live mapping and readies all else. Returns null if it cannot count its
/// calls; the observer then watches it from outside. Needs the spare stack.
Recording* set_up_recording(format::Board& board, bool forked, bool kept);

}  // namespace lagline::recorder
