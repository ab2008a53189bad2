// A shell waits for `lagline run`, not for the command, so it gives its prompt back only if we stop
// when the command does.
#pragma once

#include <sys/types.h>

namespace lagline::cli {

/// Stops this process by the signal that stopped `command`, until either is continued or the
/// command dies. Returns whether somebody sent us a SIGCONT, which is the command's. Signals must
/// be blocked.
bool stop_along_with(pid_t command, int signal);

}  // namespace lagline::cli
