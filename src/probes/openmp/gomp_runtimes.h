// Finds the runtime that a module's OpenMP code would call without us. A process may have several:
// Python's wheels each bring a libgomp of their own, which only they can see.
#pragma once

#include <array>

#include "recorder/linkage.h"

namespace lagline::openmp {

enum class Entry : uint8_t {
#define START(result, name, ...) name,
#define WAIT(result, name, ...) name,
#define TASK(name, ...) name,
#include "probes/openmp/gomp_functions.def"
};

inline constexpr const char* kEntryNames[] = {
#define START(result, name, ...) #name,
#define WAIT(result, name, ...) #name,
#define TASK(name, ...) #name,
#include "probes/openmp/gomp_functions.def"
};
inline constexpr size_t kEntries = std::size(kEntryNames);

/// We export the entry points that start a team, and no others.
constexpr bool starts_team(Entry entry) { return entry < Entry::GOMP_barrier; }

struct Runtime {
  /// Null where it has none.
  std::array<void*, kEntries> functions;
  /// omp_get_max_threads.
  int (*default_threads)();
  /// It is LLVM's or Intel's, and reports through the tool interface.
  bool has_tool_interface;

  void* operator[](Entry entry) const { return functions[static_cast<size_t>(entry)]; }
  explicit operator bool() const { return (*this)[Entry::GOMP_parallel] != nullptr; }
  bool operator==(const Runtime&) const = default;
};

/// The one that came with the program. If there is one, every module uses it.
const Runtime& first_runtime();
/// Slow. Empty if the process has none.
Runtime runtime_of(const recorder::LoadedModule& module);

}  // namespace lagline::openmp
