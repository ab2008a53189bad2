// What a thread can tell of being in a signal handler.
#pragma once

namespace lagline::recorder {

bool on_signal_stack();
/// A handler may have interrupted any library.
bool may_be_in_signal_handler();

}  // namespace lagline::recorder
