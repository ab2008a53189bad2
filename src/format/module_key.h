#pragma once

#include <link.h>

#include <algorithm>
#include <cstring>

#include "format/system_files.h"

namespace lagline::format {

/// Empty if a segment of notes holds none.
inline std::span<const uint8_t> build_id_in(std::span<const uint8_t> notes,
                                            size_t segment_alignment) {
  const size_t alignment = segment_alignment == 8 ? 8 : 4;
  const auto aligned = [&](size_t size) { return (size + alignment - 1) & ~(alignment - 1); };
  for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= notes.size();) {
    const auto* note = reinterpret_cast<const ElfW(Nhdr)*>(notes.data() + at);
    const size_t content = aligned(at + sizeof *note + note->n_namesz);
    if (content + note->n_descsz > notes.size()) break;
    if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == 4 &&
        std::memcmp(note + 1, "GNU", 4) == 0) {
      return notes.subspan(content, note->n_descsz);
    }
    at = aligned(content + note->n_descsz);
  }
  return {};
}

/// `Module::key`. The file's size and time count only if it has no build id.
inline Text<132> module_key(std::span<const uint8_t> build_id, int64_t size, int64_t modified_s) {
  if (build_id.empty()) {
    return Text<132>("file-%lld-%lld", static_cast<long long>(size),
                     static_cast<long long>(modified_s));
  }
  char digits[129] = {};
  for (size_t i = 0; i < std::min<size_t>(build_id.size(), 64); ++i) {
    digits[2 * i] = "0123456789abcdef"[build_id[i] >> 4];
    digits[2 * i + 1] = "0123456789abcdef"[build_id[i] & 15];
  }
  return Text<132>("%s", digits);
}

}  // namespace lagline::format
