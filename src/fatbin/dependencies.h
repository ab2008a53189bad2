// Finds a file's shared libraries as glibc's loader would, without running anything.
#pragma once

#include <string>
#include <vector>

#include "fatbin/error.h"

namespace lagline::fatbin {

struct LoaderSettings {
  /// The value of LD_LIBRARY_PATH.
  std::string library_path;
  std::string cache_path = "/etc/ld.so.cache";

  static LoaderSettings from_environment();
};

struct MissingLibrary {
  std::string name;
  std::string needed_by;
};

struct Dependencies {
  /// In load order, each once, without the file itself.
  std::vector<std::string> libraries;
  std::vector<MissingLibrary> missing;
  /// Files whose own list of libraries is damaged.
  std::vector<Error> problems;
};

/// Throws Error if `path` cannot be opened. A file that is not dynamically linked needs nothing.
Dependencies find_dependencies(const std::string& path,
                               const LoaderSettings& settings = LoaderSettings::from_environment());

}  // namespace lagline::fatbin
