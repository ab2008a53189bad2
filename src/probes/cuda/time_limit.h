// Runs code that may never return, such as a call into a stuck driver, with no second thread.
#pragma once

#include <cstdint>

namespace lagline::cuda {

/// Returns false if `action` was abandoned at the limit, or no limit could be set and it was not
/// run. What it had locked then stays locked, so this is only for a process that is ending.
bool run_within(int64_t limit_ms, void (*action)());

}  // namespace lagline::cuda
