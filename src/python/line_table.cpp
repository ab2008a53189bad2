#include "python/line_table.h"

namespace lagline::python {
namespace {

/// Pairs of steps in offset and line. A line begins at the offset that its pair reaches.
int64_t lines_gained_in_39(std::span<const uint8_t> table, int64_t offset) {
  int64_t lines = 0;
  for (size_t at = 0; at + 1 < table.size(); at += 2) {
    offset -= table[at];
    if (offset < 0) break;
    lines += static_cast<int8_t>(table[at + 1]);
  }
  return lines;
}

/// The same pairs, but a line ends at that offset.
int64_t lines_gained_in_310(std::span<const uint8_t> table, int64_t offset) {
  constexpr int8_t kNoLine = -128;
  int64_t lines = 0;
  for (size_t at = 0; at + 1 < table.size() && offset >= 0; at += 2) {
    offset -= table[at];
    if (const auto step = static_cast<int8_t>(table[at + 1]); step != kNoLine) lines += step;
  }
  return lines;
}

/// Six bits in each byte, lowest first, and the sign in the lowest of all.
int64_t signed_number_at(std::span<const uint8_t> table, size_t at) {
  uint64_t value = 0;
  for (int shift = 0; at < table.size() && shift <= 30; shift += 6, ++at) {
    value |= uint64_t{table[at] & 63U} << shift;
    if ((table[at] & 64) == 0) break;
  }
  const auto size = static_cast<int64_t>(value >> 1);
  return (value & 1) != 0 ? -size : size;
}

/// Entries of several forms, each for up to eight instructions. Only an entry's first byte has its
/// top bit set, so the columns can be passed over unread.
int64_t lines_gained_since_311(std::span<const uint8_t> table, int64_t offset) {
  constexpr int kSameLine = 10, kTwoLinesOn = 12, kNoColumns = 13, kLongForm = 14;
  int64_t lines = 0;
  for (size_t at = 0; at < table.size() && offset >= 0; ++at) {
    if ((table[at] & 128) == 0) continue;
    const int form = table[at] >> 3 & 15;
    if (form >= kSameLine && form <= kTwoLinesOn) lines += form - kSameLine;
    if (form == kNoColumns || form == kLongForm) lines += signed_number_at(table, at + 1);
    offset -= 2 * ((table[at] & 7) + 1);
  }
  return lines;
}

}  // namespace

uint32_t line_at(int minor, std::span<const uint8_t> table, int32_t first_line, int64_t offset) {
  const int64_t line = first_line + (minor == 9    ? lines_gained_in_39(table, offset)
                                     : minor == 10 ? lines_gained_in_310(table, offset)
                                                   : lines_gained_since_311(table, offset));
  return line > 0 && line <= INT32_MAX ? static_cast<uint32_t>(line) : 0;
}

}  // namespace lagline::python
