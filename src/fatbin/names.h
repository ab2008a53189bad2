// Names come out of files as raw bytes. These functions make them fit to read.
#pragma once

#include <string>
#include <string_view>

namespace lagline::fatbin {

/// The C++ name of a kernel's symbol, or the symbol itself if it is not a mangled name.
std::string demangle(const std::string& symbol);

inline constexpr char32_t kNotUtf8 = 0xFFFD;

struct Character {
  char32_t code = 0;
  std::size_t bytes = 0;
};

/// The text must not be empty. A byte that begins no valid sequence gives {kNotUtf8, 1}.
Character first_character(std::string_view text);

/// `text` as valid UTF-8 that cannot steer a terminal: control characters, invisible
/// direction marks and bytes that are not UTF-8 become `\xNN`.
std::string printable(std::string_view text);

}  // namespace lagline::fatbin
