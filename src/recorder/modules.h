// Finds the executable or library that holds an address.
#pragma once

#include <link.h>

#include <span>

#include "recorder/recording.h"

namespace lagline::recorder {

struct LoadedModule {
  /// Added to the addresses in its file.
  uintptr_t bias = 0;
  /// Empty for the executable.
  const char* path = nullptr;
  std::span<const ElfW(Phdr)> segments;

  explicit operator bool() const { return !segments.empty(); }
  /// Where the first segment of this type lies, or null.
  const uint8_t* segment(uint32_t type) const;
};

/// Looks up what the loader offers. Call it before find_module(), outside any signal handler.
void prepare_modules();
LoadedModule find_module(uintptr_t address);
/// Defines the module in the catalog the first time. 0 if the table is full.
uint32_t module_id(Recording& recording, const LoadedModule& module);

}  // namespace lagline::recorder
