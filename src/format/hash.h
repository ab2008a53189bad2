// A fast hash for table look-ups and short names. It is no checksum.
#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

namespace lagline::format {

/// The high bits are the good ones.
constexpr uint64_t mix(uint64_t hash, uint64_t value) {
  return ((hash ^ value) ^ (hash >> 29)) * 0x9E3779B97F4A7C15;
}

inline uint64_t hash_text(std::string_view text, uint64_t seed = 0) {
  uint64_t hash = mix(seed, text.size());
  uint64_t word = 0;
  if (text.size() < sizeof word) {
    for (const char letter : text) word = word << 8 | static_cast<uint8_t>(letter);
    return mix(hash, word);
  }
  const char* last = text.data() + text.size() - sizeof word;
  for (const char* at = text.data(); at < last; at += sizeof word) {
    std::memcpy(&word, at, sizeof word);
    hash = mix(hash, word);
  }
  std::memcpy(&word, last, sizeof word);
  return mix(hash, word);
}

}  // namespace lagline::format
