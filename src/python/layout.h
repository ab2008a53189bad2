// The layout of an interpreter in another process.
#pragma once

#include "python/layout_tables.h"
#include "python/memory.h"

namespace lagline::python {

/// For 3.13 and later; see `layout_in`.
inline std::optional<Layout> published_layout(Memory& memory, Address runtime, int minor) {
  const auto table = memory.value_at<OffsetTable>(runtime);
  return table ? layout_in(*table, minor) : std::nullopt;
}

/// For 3.13 and later.
inline bool is_free_threaded(Memory& memory, Address runtime) {
  return memory.value_at<uint64_t>(runtime + 8 * kFreeThreadedWord) == 1U;
}

}  // namespace lagline::python
