#include "python/weave.h"

#include <algorithm>

namespace lagline::python {

std::vector<Strand> weave(const Stack& stack, const NativeFrames& native) {
  const std::span<const Origin> origins = native.origins;
  const bool rows_pair = native.is_whole && !stack.is_cut &&
                         std::ranges::count(origins, Origin::loop) ==
                             std::ranges::count_if(stack.frames, &Frame::is_entry);
  std::vector<Strand> strands;
  uint32_t next_python = 0;
  for (uint32_t index = 0; index < origins.size(); ++index) {
    // The compiler may have moved a rare part of the loop away. What lies beneath all of the
    // interpreter's frames is still beneath the innermost Python frame.
    if (!rows_pair && (!native.has_leaf || origins[index] != Origin::foreign)) break;
    if (origins[index] == Origin::foreign) strands.push_back({false, index});
    if (origins[index] != Origin::loop) continue;
    do strands.push_back({true, next_python});
    while (!stack.frames[next_python++].is_entry);
    if (next_python == stack.frames.size() && !native.keeps_root) break;
  }
  for (; next_python < stack.frames.size(); ++next_python) strands.push_back({true, next_python});
  return strands;
}

}  // namespace lagline::python
