// The program may call on a stack of a few kilobytes, as a coroutine's. What is rare and needs
// more than some hundred bytes, such as starting to record, runs on a stack of our own.
#pragma once

namespace lagline::recorder {

/// Runs `work` there, with signals held back; or in place, if no such stack can be had.
void run_on_spare_stack(void (*work)(void*), void* context);

template <class Work>
void on_spare_stack(Work work) {
  run_on_spare_stack([](void* context) { (*static_cast<Work*>(context))(); }, &work);
}

}  // namespace lagline::recorder
