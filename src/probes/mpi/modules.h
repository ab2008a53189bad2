// Questions to the dynamic loader. All of these are slow and take its locks.
#pragma once

#include <elf.h>

#include <climits>
#include <span>
#include <string_view>

#include "probes/mpi/entry.h"

namespace lagline::mpi {

/// A loaded executable or library.
struct Module {
  /// Empty if there is no such module.
  AddressRange range{};
  /// What was added to the addresses in its file.
  uintptr_t bias = 0;
  std::span<const Elf64_Phdr> segments;
  /// Empty for the executable.
  char path[PATH_MAX];

  /// Followed by a null character.
  std::string_view file_name() const;
};

Module module_at(uintptr_t address);
inline Module module_at(const void* address) {
  return module_at(reinterpret_cast<uintptr_t>(address));
}
/// In load order; 0 is the executable.
Module module_number(size_t number);
/// The first whose file name begins with `prefix`.
Module module_named(std::string_view prefix);
/// Changes whenever a library is loaded.
uint64_t modules_loaded();

/// What the program sees first under this name. It may be ours.
void* global_symbol(const char* name);
/// The global definition that follows ours.
void* next_symbol(const char* name);
/// A definition in a library or those that it needs, even if it was opened privately. Never ours.
void* symbol_near(const Module& module, const char* name);
/// The same, for the first library that has one.
void* symbol_anywhere(const char* name);

/// Keeps a library loaded, so that pointers into it stay good.
void pin(const Module& module);

}  // namespace lagline::mpi
