#pragma once

#include <string>

namespace lagline::symbols {

/// A symbol as its programmer wrote it: demangled, without parameters, return type or the suffixes
/// that a compiler gives its clones.
std::string function_name(const std::string& symbol);

}  // namespace lagline::symbols
