#pragma once

#include <memory>

#include "fatbin/detail/mapped_file.h"
#include "fatbin/error.h"

namespace lagline::fatbin::detail {

/// Throws the library's own Error.
inline std::unique_ptr<MappedFile> map_file(const std::string& path) {
  try {
    return std::make_unique<MappedFile>(path);
  } catch (const std::system_error& error) {
    const int code = error.code().value();
    throw Error(path, std::nullopt,
                code == EISDIR   ? "a folder, not a file"
                : code == EINVAL ? "not a regular file"
                                 : "cannot open: " + error.code().message());
  }
}

}  // namespace lagline::fatbin::detail
