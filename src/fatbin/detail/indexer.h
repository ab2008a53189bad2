// Finds the containers in each kind of file, and goes on past damage where it can.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "fatbin/binary.h"
#include "fatbin/detail/map_file.h"

namespace lagline::fatbin::detail {

struct Index {
  std::string path;
  /// The file, then the members of a thin archive. Empty for bytes in memory.
  std::vector<std::unique_ptr<MappedFile>> mappings;
  std::vector<Container> containers;
  std::vector<Error> problems;
};

/// These two throw Error for a file of no known kind.
void index_file(Index& index, Scope scope);
void index_memory(Index& index, std::string_view bytes, Scope scope);

/// For containers that lie back to back.
void index_containers(Index& index, std::string_view bytes, Origin origin);

/// "libsolver.a(grid.o)", or just the path.
std::string with_member(const std::string& path, std::string_view member);

}  // namespace lagline::fatbin::detail
