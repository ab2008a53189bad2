// The definition that an intercepted function of libc hides.
#pragma once

#include <dlfcn.h>

#include <atomic>

namespace lagline::recorder {

/// Look it up at load time, since dlsym is not safe after vfork or in a signal handler. It is also
/// found on demand, for a library that gets to call it even earlier.
template <class Function>
class Next {
 public:
  constexpr explicit Next(const char* name) : name_(name) {}

  Function* get() {
    if (function_ == nullptr) function_ = reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name_));
    return function_;
  }

 private:
  const char* name_;
  std::atomic<Function*> function_ = nullptr;
};

}  // namespace lagline::recorder
