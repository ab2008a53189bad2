// Which tool libraries the environment names, and what Kokkos is told of them.
#pragma once

#include <string_view>

namespace lagline::kokkos {

/// The variable as it really is. Null if it is unset.
const char* real_variable(std::string_view name);

/// Whether `lagline run` started this process and left the probe on.
bool is_launched_by_lagline();

/// Whether getenv has given this library as the tool to load.
bool kokkos_was_pointed_here();

struct ToolList {
  /// Separated by semicolons, as Kokkos has it.
  char text[8192];
};

/// All tools in the order of their loading, each once. Under `lagline run`, this library is first.
void list_tools(ToolList& list);

}  // namespace lagline::kokkos
