// Helps a probe that is given a label's text at every event.
#pragma once

#include <cstring>

#include "recorder/thread.h"

namespace lagline::recorder {

/// The name that came next when this thread last stood where it stands now, if `text` spells it.
/// Programs repeat themselves, so this mostly saves the hashing in intern().
[[gnu::always_inline]] inline const Name* expected_name(Domain domain, Role role,
                                                        const char* text) {
  if (current_thread->gate != kOpen) return nullptr;
  const Name* name = current_thread->path->successor->name;
  if (name == nullptr || name->domain != domain || name->role != role) return nullptr;
  const size_t size = name->text.size();
  return std::strncmp(text, name->text.data(), size) == 0 && text[size] == '\0' ? name : nullptr;
}

}  // namespace lagline::recorder
