#include "probes/mpi/modules.h"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <cstring>

#include "recorder/own_code.h"

namespace lagline::mpi {
namespace {

AddressRange mapped_range(const dl_phdr_info& info) {
  uintptr_t begin = UINTPTR_MAX;
  uintptr_t end = 0;
  for (const auto& segment : std::span(info.dlpi_phdr, info.dlpi_phnum)) {
    if (segment.p_type != PT_LOAD) continue;
    begin = std::min(begin, info.dlpi_addr + segment.p_vaddr);
    end = std::max(end, info.dlpi_addr + segment.p_vaddr + segment.p_memsz);
  }
  return {begin, end > begin ? end - begin : 0};
}

/// Copies the module out, since the loader may not be called from within its own iteration.
template <class Predicate>
Module first_module(Predicate wanted) {
  struct Search {
    Predicate& wanted;
    Module& found;
  };
  Module found;
  found.path[0] = '\0';
  Search search{wanted, found};
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* data) {
        auto& [is_wanted, module] = *static_cast<Search*>(data);
        const AddressRange range = mapped_range(*info);
        if (!is_wanted(range, info->dlpi_name)) return 0;
        module.range = range;
        module.bias = info->dlpi_addr;
        module.segments = {info->dlpi_phdr, info->dlpi_phnum};
        std::strncat(module.path, info->dlpi_name, sizeof module.path - 1);
        return 1;
      },
      &search);
  return found;
}

std::string_view base_name(const char* path) {
  const char* slash = std::strrchr(path, '/');
  return slash != nullptr ? slash + 1 : path;
}

/// A failure must not be left for the program's next dlerror().
void* without_error(void* result) {
  if (result == nullptr) dlerror();
  return result;
}

void* reopen(const Module& module) {
  if (module.path[0] == '\0') return nullptr;
  return without_error(dlopen(module.path, RTLD_LAZY | RTLD_NOLOAD));
}

}  // namespace

std::string_view Module::file_name() const { return base_name(path); }

Module module_at(uintptr_t address) {
  return first_module(
      [address](AddressRange range, const char*) { return range.contains(address); });
}

Module module_number(size_t number) {
  return first_module([&number](AddressRange, const char*) { return number-- == 0; });
}

Module module_named(std::string_view prefix) {
  return first_module(
      [prefix](AddressRange, const char* path) { return base_name(path).starts_with(prefix); });
}

uint64_t modules_loaded() {
  uint64_t loaded = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* data) {
        *static_cast<uint64_t*>(data) = info->dlpi_adds;
        return 1;
      },
      &loaded);
  return loaded;
}

void* global_symbol(const char* name) { return without_error(dlsym(RTLD_DEFAULT, name)); }

void* next_symbol(const char* name) { return without_error(dlsym(RTLD_NEXT, name)); }

void* symbol_near(const Module& module, const char* name) {
  void* handle = reopen(module);
  if (handle == nullptr) return nullptr;
  void* symbol = without_error(dlsym(handle, name));
  dlclose(handle);
  return recorder::is_own_code(symbol) ? nullptr : symbol;
}

void* symbol_anywhere(const char* name) {
  for (size_t number = 1;; ++number) {
    const Module module = module_number(number);
    if (module.range.size == 0) return nullptr;
    if (void* symbol = symbol_near(module, name)) return symbol;
  }
}

void pin(const Module& module) { reopen(module); }

}  // namespace lagline::mpi
