// Names come out of files as raw bytes. These functions make them fit to read.
#pragma once

#include <string>
#include <string_view>

namespace lagline::fatbin {

/// The C++ name of a kernel's symbol, or the symbol itself if it is not a mangled name.
std::string demangle(const std::string& symbol);

/// `text` as valid UTF-8 that cannot steer a terminal: control characters, invisible
/// direction marks and bytes that are not UTF-8 become `\xNN`.
std::string printable(std::string_view text);

}  // namespace lagline::fatbin
