// NVTX and Python both have wide text, and the locale is the program's.
#pragma once

#include <cstddef>
#include <cstdint>

namespace lagline::cuda {

inline constexpr size_t kLongestUtf8 = 4;

/// Returns how many bytes it took.
inline size_t put_utf8(uint32_t code, char* out) {
  code &= 0x1FFFFF;
  const int tail = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  constexpr uint8_t kLeads[] = {0x00, 0xC0, 0xE0, 0xF0};
  *out++ = static_cast<char>(kLeads[tail] | code >> (6 * tail));
  for (int i = tail - 1; i >= 0; --i) *out++ = static_cast<char>(0x80 | ((code >> (6 * i)) & 0x3F));
  return tail + 1;
}

}  // namespace lagline::cuda
