// Which threads get one of the recorder's slots for calls that any thread makes, such as waits.
// Runtimes keep threads that only sleep, and some programs start thousands that live for a moment.
#pragma once

#include <cstdint>

namespace lagline::recorder {

enum class Admission : uint8_t { unseen, on_trial, admitted };
extern __thread Admission admission __attribute__((tls_model("initial-exec")));

namespace slow {
bool admit(uint32_t free_places);
}

/// Whether to record this thread's waits. The main thread is admitted at once, and so is any other
/// while fewer than `free_places` have been. The rest must first show that they do some work.
inline bool admit(uint32_t free_places) {
  return admission == Admission::admitted || slow::admit(free_places);
}

}  // namespace lagline::recorder
