// What the dynamic loader reads to find libraries: a file's dynamic section, and its own cache.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lagline::fatbin::detail {

struct DynamicInfo {
  uint16_t machine = 0;
  bool is_program = false;
  /// Linked with -z nodefaultlib.
  bool shuns_system_folders = false;
  std::string soname;
  std::vector<std::string> needed;
  std::optional<std::string> rpath;
  std::optional<std::string> runpath;
};

/// Reads through the segments, as the loader does. Throws Damage.
DynamicInfo read_dynamic_info(std::string_view elf);

/// Library names with their paths, in the cache's order. A bad cache counts as empty, as it does
/// for the loader.
std::multimap<std::string, std::string> read_loader_cache(std::string_view cache);

}  // namespace lagline::fatbin::detail
