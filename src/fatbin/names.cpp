#include "fatbin/names.h"

#include <bit>

namespace lagline::fatbin {
namespace {

bool steers_terminal(char32_t code) {
  return code < 0x20 || (code >= 0x7f && code < 0xa0) || code == 0x200e || code == 0x200f ||
         (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

/// The length of the printable character that `text` starts with, or 0.
size_t printable_length(std::string_view text) {
  const auto [code, bytes] = first_character(text);
  return (code == kNotUtf8 && bytes == 1) || steers_terminal(code) ? 0 : bytes;
}

}  // namespace

Character first_character(std::string_view text) {
  constexpr Character kInvalid{kNotUtf8, 1};
  constexpr char32_t kLeast[] = {0, 0, 0x80, 0x800, 0x10000};
  const auto lead = static_cast<unsigned char>(text[0]);
  const size_t bytes = std::countl_one(lead);
  if (bytes == 0) return {lead, 1};
  if (bytes == 1 || bytes > 4 || bytes > text.size()) return kInvalid;
  char32_t code = lead & (0x7F >> bytes);
  for (size_t i = 1; i < bytes; ++i) {
    if ((text[i] & 0xC0) != 0x80) return kInvalid;
    code = code << 6 | (text[i] & 0x3F);
  }
  const bool surrogate = code >= 0xD800 && code <= 0xDFFF;
  return code < kLeast[bytes] || code > 0x10FFFF || surrogate ? kInvalid : Character{code, bytes};
}

std::string printable(std::string_view text) {
  constexpr char kDigits[] = "0123456789abcdef";
  std::string result;
  result.reserve(text.size());
  while (!text.empty()) {
    size_t good = 0;
    while (good < text.size()) {
      const size_t length = printable_length(text.substr(good));
      if (length == 0) break;
      good += length;
    }
    result += text.substr(0, good);
    if (good == text.size()) break;
    const auto byte = static_cast<unsigned char>(text[good]);
    result += {'\\', 'x', kDigits[byte >> 4], kDigits[byte & 15]};
    text.remove_prefix(good + 1);
  }
  return result;
}

}  // namespace lagline::fatbin
