// Folders that are told apart by a number at the end of their names.
#pragma once

#include <algorithm>
#include <filesystem>
#include <string>

#include "format/system_files.h"

namespace lagline::cli {

/// The highest number that follows this path in the name of a file, or 0. One more than that makes
/// the newest sort last, even where older ones have been removed.
inline int64_t highest_number_after(const std::filesystem::path& prefix) {
  const std::string stem = prefix.filename();
  int64_t number = 0;
  for (const auto& entry : std::filesystem::directory_iterator(prefix.parent_path() / ".")) {
    const std::string name = entry.path().filename().string();
    const std::string_view digits = name.starts_with(stem) ? format::after(name, stem) : "";
    if (digits.size() < 16 && digits.find_first_not_of("0123456789") == std::string_view::npos) {
      number = std::max(number, format::number_at(digits));
    }
  }
  return number;
}

}  // namespace lagline::cli
