// The threads that start_own_thread() has added to the process.
#pragma once

#include <cstdint>

namespace lagline::recorder {

bool is_own_thread(int32_t tid);
bool thread_exists(int32_t tid);
void forget_own_threads_after_fork();

}  // namespace lagline::recorder
