// A process as the reader of Python's frames needs it.
#pragma once

#include <vector>

#include "python/runtime.h"

namespace lagline::observer {

class PythonMemory : public python::Memory {
 public:
  explicit PythonMemory(int32_t pid) : pid_(pid) {}

  bool gather(std::span<const python::Extent> extents, void* out) override;
  /// Whether the kernel forbids any reading.
  bool is_refused() const;

 private:
  int32_t pid_;
};

/// The program, and the libraries that are named as an interpreter.
std::vector<python::Image> list_python_images(int32_t pid);

}  // namespace lagline::observer
