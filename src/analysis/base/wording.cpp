#include "analysis/base/wording.h"

#include <fmt/format.h>

#include <cmath>
#include <cstdint>

namespace lagline::analysis {

std::string seconds_text(double seconds) {
  const double size = std::abs(seconds);
  if (size == 0) return "0 s";
  if (size >= 0.0995) return fmt::format("{:.{}f} s", seconds, size < 0.995 ? 2 : size < 100);
  if (size >= 0.995e-3) return fmt::format("{:.{}f} ms", seconds * 1e3, size < 9.95e-3 ? 1 : 0);
  if (size >= 0.995e-6) return fmt::format("{:.{}f} us", seconds * 1e6, size < 9.95e-6 ? 1 : 0);
  return fmt::format("{:.0f} ns", seconds * 1e9);
}

std::string percent_text(double share) { return fmt::format("{:.0f}%", share * 100); }

std::string count_text(double count) {
  std::string text = fmt::format("{:.0f}", std::abs(count));
  for (size_t end = text.size(); end > 3; end -= 3) text.insert(end - 3, ",");
  return count <= -1 ? "-" + text : text;
}

std::string bytes_text(double bytes) {
  constexpr const char* kUnits[] = {"B", "kB", "MB", "GB", "TB", "PB", "EB"};
  size_t unit = 0;
  for (; bytes >= 999.5 && unit + 1 < std::size(kUnits); ++unit) bytes /= 1000;
  return fmt::format("{:.{}f} {}", bytes, unit > 0 && bytes < 9.95 ? 1 : 0, kUnits[unit]);
}

std::string ranges_text(const std::vector<int>& numbers, size_t most) {
  std::string text;
  for (size_t first = 0, ranges = 0; first < numbers.size(); ++ranges) {
    if (ranges == most) return text + ",...";
    size_t last = first;
    while (last + 1 < numbers.size() && numbers[last + 1] == int64_t{numbers[last]} + 1) ++last;
    text += fmt::format("{}{}", first == 0 ? "" : ",", numbers[first]);
    if (last > first) text += fmt::format("-{}", numbers[last]);
    first = last + 1;
  }
  return text;
}

std::string ranks_text(const std::vector<int>& ranks) {
  return (ranks.size() == 1 ? "rank " : "ranks ") + ranges_text(ranks);
}

std::string threads_text(const std::vector<int>& threads) {
  return (threads.size() == 1 ? "thread " : "threads ") + ranges_text(threads);
}

std::string context_text(uint32_t context) { return fmt::format("{:08x}", context); }

}  // namespace lagline::analysis
