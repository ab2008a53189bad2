#pragma once

#include <sys/types.h>

namespace lagline::cli {

/// Ends a process and all below it on this host. The first is asked alone, since a launcher ends
/// its ranks itself; then the rest; and what is left after a few seconds is killed.
void end_process_tree(pid_t root);

}  // namespace lagline::cli
