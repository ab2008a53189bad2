// The program may call on a stack of a few kilobytes, as a coroutine's. What is rare and needs
// more than some hundred bytes, such as starting to record, runs on a stack of our own.
#pragma once

namespace lagline::recorder {

/// Runs `work` there, with signals held back. One thread at a time.
/// Returns false if it could not.
bool run_on_spare_stack(void (*work)(void*), void* context);

template <class Work>
bool on_spare_stack(Work work) {
  return run_on_spare_stack([](void* context) { (*static_cast<Work*>(context))(); }, &work);
}

void forget_spare_stack_after_fork();

}  // namespace lagline::recorder
