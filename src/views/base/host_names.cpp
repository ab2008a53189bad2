// Many hosts' names as one.
#include <fmt/format.h>

#include <algorithm>

#include "views/base/words.h"

namespace lagline::views {
namespace {

/// A host's name, cut at the last number before its domain.
struct NumberedHost {
  explicit NumberedHost(const std::string& host) : prefix(host) {
    constexpr std::string_view kDigits = "0123456789";
    const size_t last = host.find_last_of(kDigits, host.find('.'));
    if (last == std::string::npos) return;
    const size_t first = host.find_last_not_of(kDigits, last) + 1;
    if (last - first >= 9) return;
    prefix = host.substr(0, first);
    digits = host.substr(first, last + 1 - first);
    suffix = host.substr(last + 1);
  }

  bool is_like(const NumberedHost& other) const {
    return !digits.empty() && !other.digits.empty() && prefix == other.prefix &&
           suffix == other.suffix;
  }
  bool follows(const NumberedHost& other) const {
    return is_like(other) &&
           digits == fmt::format("{:0{}}", std::stoi(other.digits) + 1, other.digits.size());
  }

  std::string prefix;
  std::string digits;
  std::string suffix;
};

}  // namespace

std::string hosts_text(std::vector<std::string> hosts, size_t most) {
  std::ranges::sort(hosts);
  std::vector<NumberedHost> names(hosts.begin(), std::unique(hosts.begin(), hosts.end()));
  std::ranges::sort(names, {}, [](const NumberedHost& name) {
    return std::tuple(name.prefix, name.suffix, name.digits.size(), name.digits);
  });
  std::vector<std::string> groups;
  size_t next = 0;
  for (size_t shown = 0; next < names.size() && shown < most;) {
    const size_t first = next;
    std::vector<std::string> ranges;
    do {
      const size_t start = next++;
      while (next < names.size() && names[next].follows(names[next - 1])) ++next;
      ranges.push_back(names[start].digits +
                       (next - start > 1 ? "-" + names[next - 1].digits : ""));
    } while (++shown < most && next < names.size() && names[next].is_like(names[first]));
    const std::string numbers = joined(ranges, ",");
    groups.push_back(names[first].prefix + (next - first > 1 ? "[" + numbers + "]" : numbers) +
                     names[first].suffix);
  }
  if (next < names.size()) groups.emplace_back("...");
  return joined(groups, ",");
}

}  // namespace lagline::views
