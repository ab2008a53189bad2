#pragma once

#include <algorithm>

#include "format/system_files.h"

namespace lagline::format {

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
