// Whose a file of Python is.
#pragma once

#include <string_view>

namespace lagline::format {

/// Of the standard library or of an installed package, or written by one, as torch.compile does.
constexpr bool is_python_library(std::string_view file) {
  for (const std::string_view part : {"-packages/", "/lib/python3", "/torchinductor_"}) {
    if (file.find(part) != file.npos) return true;
  }
  return file.starts_with("<frozen") || file.starts_with("<eval_with_key>");
}

}  // namespace lagline::format
