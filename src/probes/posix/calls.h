// The shapes of functions.def's IO_FUNCTION rows. A shape serves all functions whose arguments mean
// the same.
#pragma once

#include "probes/posix/state.h"

namespace lagline::posix {

using Shape = Word(Id, const Arguments&, Caller);

// descriptor_calls.h defines more. `at`: the descriptor, and for `copying` the one that is written.

// So does path_calls.h. `at`: the path.
Shape syncing_all;

// probe.cpp: only followed. `at`: the descriptor or stream that ends, or the last of a range.
Shape replacing, replacing_stream, closing_range, closing_folder, changing_folder,
    setting_signal_stack;

}  // namespace lagline::posix
