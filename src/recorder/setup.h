#pragma once

#include "recorder/recording.h"

namespace lagline::recorder {

/// Makes the process's file and its live mapping, and readies all but the helper thread. Returns
/// null, and leaves a warning, on failure.
Recording* set_up_recording(bool forked);
/// Takes the live mapping's name away.
void remove_mapping(const format::Live& live);

}  // namespace lagline::recorder
