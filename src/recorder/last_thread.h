// After pthread_exit in the main thread, a process ends with its last thread. The recorder's own
// threads must not keep it alive, and none of them may be the one that ends it: the helper does not
// share the descriptors that the program's exit handlers write to.
#pragma once

namespace lagline::recorder {

/// Starts a thread that calls exit(0), as libc would, once the program's last thread has gone.
/// Returns false if that cannot be watched.
bool exit_after_last_thread();

}  // namespace lagline::recorder
