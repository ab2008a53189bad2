#include "recorder/modules.h"

#include <dlfcn.h>
#include <sys/stat.h>
#include <unistd.h>

#include <climits>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "format/hash.h"
#include "format/module_key.h"
#include "recorder/hands_off.h"
#include "recorder/settings.h"
#include "recorder/spare_stack.h"

namespace lagline::recorder {
namespace {

/// glibc's struct dl_find_object, which older headers lack.
struct FoundObject {
  uint64_t flags;
  const void* map_start;
  const void* map_end;
  const link_map* map;
  uint64_t more[12];
};
/// From glibc 2.35 on. Unlike dl_iterate_phdr it takes no lock.
int (*find_object)(void*, FoundObject*) = nullptr;

LoadedModule search_loaded_modules(uintptr_t address) {
  struct Search {
    uintptr_t address;
    LoadedModule found;
  } search{address, {}};
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t /*size*/, void* data) {
        Search& wanted = *static_cast<Search*>(data);
        const LoadedModule module{
            info->dlpi_addr, info->dlpi_name, {info->dlpi_phdr, info->dlpi_phnum}};
        for (const ElfW(Phdr) & segment : module.segments) {
          if (segment.p_type == PT_LOAD &&
              wanted.address - module.bias - segment.p_vaddr < segment.p_memsz) {
            wanted.found = module;
          }
        }
        return wanted.found ? 1 : 0;
      },
      &search);
  return search.found;
}

std::span<const uint8_t> build_id_of(const LoadedModule& module) {
  for (const ElfW(Phdr) & segment : module.segments) {
    if (segment.p_type != PT_NOTE) continue;
    const auto* notes = reinterpret_cast<const uint8_t*>(module.bias + segment.p_vaddr);
    const std::span<const uint8_t> found =
        format::build_id_in({notes, segment.p_memsz}, segment.p_align);
    if (!found.empty()) return found;
  }
  return {};
}

/// Not inlined: its buffers are for the spare stack.
[[gnu::noinline]] void define_module(uint32_t id, const char* name,
                                     std::span<const uint8_t> build_id) {
  const char* given = name[0] != '\0' ? name : settings().program;
  char resolved[PATH_MAX];
  const char* path = realpath(given, resolved) != nullptr ? resolved : given;
  struct stat status {};
  if (build_id.empty()) stat(given, &status);
  emit(Stream::catalog,
       format::Module{id, path,
                      format::module_key(build_id, status.st_size, status.st_mtime).view()});
}

}  // namespace

const uint8_t* LoadedModule::segment(uint32_t type) const {
  for (const ElfW(Phdr) & header : segments) {
    if (header.p_type == type) return reinterpret_cast<const uint8_t*>(bias + header.p_vaddr);
  }
  return nullptr;
}

void prepare_modules() {
  static constinit bool is_prepared = false;
  if (std::exchange(is_prepared, true)) return;
  find_object = reinterpret_cast<decltype(find_object)>(dlsym(RTLD_DEFAULT, "_dl_find_object"));
  // A failed look-up must not show in the program's own dlerror().
  if (find_object == nullptr) dlerror();
}

LoadedModule find_module(uintptr_t address) {
  if (find_object == nullptr) return search_loaded_modules(address);
  FoundObject found;
  if (find_object(reinterpret_cast<void*>(address), &found) != 0) return {};
  constexpr size_t kSmallestPage = 4096;
  const auto* header = static_cast<const ElfW(Ehdr)*>(found.map_start);
  if (std::memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
      header->e_phoff + header->e_phnum * sizeof(ElfW(Phdr)) > kSmallestPage) {
    return search_loaded_modules(address);
  }
  const auto* segments = reinterpret_cast<const ElfW(Phdr)*>(
      static_cast<const char*>(found.map_start) + header->e_phoff);
  return {found.map->l_addr, found.map->l_name, {segments, header->e_phnum}};
}

uint32_t module_id(Recording& recording, const LoadedModule& module) {
  const char* path = module.path;
  const std::span<const uint8_t> build_id = build_id_of(module);
  // Without a build id, a library loaded again from the same path may be another.
  const uint64_t code =
      build_id.empty()
          ? format::mix(module.bias, path[0] != '\0' ? recording.live->code_generation.load() : 0)
          : format::hash_text({reinterpret_cast<const char*>(build_id.data()), build_id.size()});
  const uint64_t hash = format::hash_text(path, code);

  Tables& tables = recording.tables;
  const Guard guard{tables.lock};
  if (!guard) return 0;
  for (uint32_t id = 1; id <= tables.module_count; ++id) {
    if (tables.module_hashes[id] == hash) return id;
  }
  if (tables.module_count == kMaxModules) return 0;
  const uint32_t id = ++tables.module_count;
  tables.module_hashes[id] = hash;
  if (!is_hands_off()) on_spare_stack([&] { define_module(id, path, build_id); });
  return id;
}

}  // namespace lagline::recorder
