// A fast hash for table look-ups and short names, and the checksum of the stored format.
#pragma once

#include <array>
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

/// CRC-32 as in zlib, which the injected library and the observer must do without.
inline uint32_t crc32(std::string_view bytes) {
  static constexpr auto kSteps = [] {
    std::array<uint32_t, 256> steps{};
    for (uint32_t byte = 0; byte < steps.size(); ++byte) {
      uint32_t& step = steps[byte] = byte;
      for (int bit = 0; bit < 8; ++bit) step = (step >> 1) ^ (0xEDB88320 & (0 - (step & 1)));
    }
    return steps;
  }();
  uint32_t crc = ~0U;
  for (const uint8_t byte : bytes) crc = (crc >> 8) ^ kSteps[(crc ^ byte) & 0xFF];
  return ~crc;
}

}  // namespace lagline::format
