// Puts a thread's Python frames in their places among its native frames.
//
// Each time that native code calls Python there is one native frame of the bytecode loop, and one
// Python frame that is an entry. The two rows are paired in order, and only if they are equally
// long. The interpreter's own native frames are left out: the Python frames say the same better.
#pragma once

#include <span>

#include "python/stack.h"

namespace lagline::python {

/// Whose code a native frame runs.
enum class Origin : uint8_t { foreign, interpreter, loop };

struct NativeFrames {
  /// Innermost first.
  std::span<const Origin> origins;
  /// They reach the thread's first frame.
  bool is_whole = false;
  /// They begin where the thread stands, and not at one of its callers.
  bool has_leaf = false;
  /// The program embeds Python, so the callers of the outermost Python frame are of interest.
  bool keeps_root = false;
};

struct Strand {
  bool is_python = false;
  /// Into the Python or the native frames.
  uint32_t index = 0;

  bool operator==(const Strand&) const = default;
};

/// Innermost first. It has all Python frames, and those native ones whose place is certain.
std::vector<Strand> weave(const Stack& stack, const NativeFrames& native);

}  // namespace lagline::python
