#pragma once

#include "recorder/recorder.h"

namespace lagline::recorder {

/// reserve(), but the child of a fork finds zeroes, even if no fork handler runs.
void* reserve_wiped_on_fork(size_t bytes);

/// For a type whose first state is all zeroes.
template <class T>
T* reserve_zeroed(size_t count = 1) {
  return static_cast<T*>(reserve(sizeof(T) * count));
}

}  // namespace lagline::recorder
