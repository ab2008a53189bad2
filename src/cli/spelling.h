// Finds what a mistyped name was meant to be.
#pragma once

#include <algorithm>
#include <numeric>
#include <string>
#include <string_view>
#include <vector>

namespace lagline::cli {

inline size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t replaced = diagonal + (letter == to[i - 1] ? 0 : 1);
      diagonal = row[i];
      row[i] = std::min({replaced, row[i] + 1, row[i - 1] + 1});
    }
  }
  return row.back();
}

/// Empty if there are no names.
inline std::string nearest_name(std::string_view typed, const std::vector<std::string>& names) {
  const auto nearest = std::ranges::min_element(
      names, {}, [&](const std::string& name) { return edit_distance(typed, name); });
  return nearest != names.end() ? *nearest : "";
}

/// "did you mean NAME? ", or nothing if no name is within a slip or two.
inline std::string did_you_mean(std::string_view typed, const std::vector<std::string>& names) {
  const std::string nearest = nearest_name(typed, names);
  const size_t most_edits = typed.size() > 4 ? 2 : typed.size() > 2 ? 1 : 0;
  const bool near = !nearest.empty() && edit_distance(typed, nearest) <= most_edits;
  return near ? "did you mean " + nearest + "? " : "";
}

}  // namespace lagline::cli
