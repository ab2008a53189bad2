// Matches a kernel's symbol against the name that a user would write, with no demangler.
#pragma once

#include <algorithm>
#include <string_view>

namespace lagline::nvidia {

/// Takes all up to and including the next identifier off a mangled name, and returns that
/// identifier; nothing at the end. Identifiers stand behind their length.
constexpr std::string_view take_identifier(std::string_view& rest) {
  const auto is_digit = [](char next) { return next >= '0' && next <= '9'; };
  for (char before = '\0'; !rest.empty();) {
    if (!is_digit(rest.front())) {
      before = rest.front();
      rest.remove_prefix(1);
      continue;
    }
    size_t length = 0;
    for (; !rest.empty() && is_digit(rest.front()); rest.remove_prefix(1)) {
      length = std::min<size_t>(10 * length + (rest.front() - '0'), 1 << 20);
    }
    // Other numbers: a template's value (Li128E), and a reference to an earlier part (S1_, T0_).
    const bool is_value = rest.starts_with('E') && before >= 'a' && before <= 'z' &&
                          (rest.size() == 1 || rest[1] < 'a' || rest[1] == 'v');
    const bool is_reference =
        rest.starts_with('_') && (before == 'S' || before == 'T' || before == 'A' || before == 'E');
    if (is_value || is_reference || length == 0 || length > rest.size()) continue;
    const std::string_view identifier(rest.data(), length);
    rest.remove_prefix(length);
    return identifier;
  }
  return {};
}

/// Whether `name` is the symbol itself, or its parts (as in "ops::saxpy") are among the symbol's
/// identifiers, in that order. So a functor's name matches the kernel that it is passed to.
constexpr bool symbol_has_name(std::string_view symbol, std::string_view name) {
  if (symbol == name) return true;
  if (!symbol.starts_with("_Z") || name.empty()) return false;
  while (!name.empty()) {
    const std::string_view part(name.data(), std::min(name.find("::"), name.size()));
    name.remove_prefix(std::min(part.size() + 2, name.size()));
    std::string_view identifier;
    do {
      identifier = take_identifier(symbol);
      if (identifier.empty()) return false;
    } while (identifier != part);
  }
  return true;
}

}  // namespace lagline::nvidia
