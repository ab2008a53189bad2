// A run in one file. It is a plain tar archive, so that `tar xf` gives the folder's files back.
#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <span>
#include <string>

#include "format/mapped_file.h"

namespace lagline::format {

struct PackIndex {
  /// By name.
  std::map<std::string, Extent> members;
  /// The paths of its manifests: one for each run in it.
  std::set<std::string> manifests;
  /// A header was unreadable or the end is missing, so files may have been lost.
  bool damaged = false;
};

/// Has no members if the file is no pack. Throws std::system_error.
PackIndex read_pack_index(const std::filesystem::path& pack);

/// What stands before a member's bytes, what stands after them, and what ends a pack.
std::string pack_header(const std::string& name, uint64_t size_bytes, int64_t unix_s,
                        unsigned mode);
std::string pack_padding(uint64_t size_bytes);
std::string pack_trailer();

}  // namespace lagline::format
