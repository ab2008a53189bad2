// A program's ThreadSanitizer sees what our calls of the C library touch, but not our atomics. It
// must be told when memory passes between threads, or it reports races and fails the program.
#pragma once

/// Both are null in a program without the sanitizer.
extern "C" {
[[gnu::weak]] void sanitizer_acquire(void* address) __asm__("__tsan_acquire");
[[gnu::weak]] void sanitizer_release(void* address) __asm__("__tsan_release");
}

namespace lagline::recorder {

inline void note_taken(void* shared) {
  if (sanitizer_acquire != nullptr) sanitizer_acquire(shared);
}

inline void note_given_up(void* shared) {
  if (sanitizer_release != nullptr) sanitizer_release(shared);
}

}  // namespace lagline::recorder
