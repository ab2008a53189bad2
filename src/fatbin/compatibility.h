// Will a file's kernels run on a GPU?
#pragma once

#include <cstddef>
#include <string_view>

#include "fatbin/binary.h"

namespace lagline::fatbin {

enum class Verdict {
  kNoKernels,
  kNative,
  /// Everything runs, but the driver must first compile some of it.
  kJit,
  /// Some containers have no code for the GPU. In a library that has separate kernels for each
  /// generation this is normal.
  kPartly,
  kNotAtAll,
};

/// A file's containers, counted by how they would run.
struct Compatibility {
  size_t native = 0;
  size_t jit = 0;
  size_t unusable = 0;

  Verdict verdict() const;
};

/// Containers without kernels are not counted: nvcc adds one to most programs. A library's answer
/// is complete only if it was opened with `Scope::kEverywhere`.
Compatibility compatibility(const Binary& binary, unsigned sm);

/// "no-kernels", "native", "jit", "partly" or "no".
std::string_view to_string(Verdict verdict);

}  // namespace lagline::fatbin
