#pragma once

#include <cerrno>

namespace lagline::recorder {

/// Gives the program its errno back at the end of a scope.
class KeepErrno {
 public:
  KeepErrno() = default;
  ~KeepErrno() { errno = saved_; }
  KeepErrno(const KeepErrno&) = delete;
  KeepErrno& operator=(const KeepErrno&) = delete;

 private:
  int saved_ = errno;
};

}  // namespace lagline::recorder
