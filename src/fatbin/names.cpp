#include "fatbin/names.h"

namespace lagline::fatbin {
namespace {

bool steers_terminal(char32_t code) {
  return code < 0x20 || (code >= 0x7f && code < 0xa0) || code == 0x200e || code == 0x200f ||
         (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

/// The length of the printable character that `text` starts with, or 0.
size_t printable_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return steers_terminal(lead) ? 0 : 1;
  const size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
  if (lead < 0xc0 || lead > 0xf4 || length > text.size()) return 0;
  char32_t code = lead & (0x7f >> length);
  for (size_t i = 1; i < length; ++i) {
    if ((text[i] & 0xc0) != 0x80) return 0;
    code = (code << 6) | (text[i] & 0x3f);
  }
  constexpr char32_t kSmallestOfLength[] = {0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = code >= 0xd800 && code < 0xe000;
  const bool valid = code >= kSmallestOfLength[length] && code <= 0x10ffff && !surrogate;
  return valid && !steers_terminal(code) ? length : 0;
}

}  // namespace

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
