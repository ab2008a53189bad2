// What a loaded module defines and imports. Read from its own tables, so without the loader's main
// lock, which a thread that waits for this one may hold, and without touching dlerror().
#pragma once

#include <string_view>

#include "recorder/modules.h"

namespace lagline::recorder {

/// A slot of a module's global offset table, which holds the address of a function that it calls.
struct Import {
  const ElfW(Sym) & symbol;
  const char* name;
  void** slot;
};

class Linkage {
 public:
  explicit Linkage(const LoadedModule& module);

  bool contains(const void* address) const;
  /// The function of this name that it exports, or null.
  void* function(const char* name) const;
  /// Also where the loader has made the slot read-only. Returns whether it could.
  /// It must not wait for another thread that rebinds where this may be the child of a fork.
  bool rebind(void** slot, void* target, bool may_wait = false) const;

  void for_each_import(auto&& visit) const {
    visit_imports(call_relocations_, visit);
    for_each_address_taken(visit);
  }
  /// Without the slots that serve only for calls, which may be many and are bound lazily.
  void for_each_address_taken(auto&& visit) const { visit_imports(other_relocations_, visit); }

 private:
  void visit_imports(std::span<const ElfW(Rela)> table, auto& visit) const {
    for (const ElfW(Rela) & relocation : table) {
      if (!fills_slot(relocation)) continue;
      const ElfW(Sym)& symbol = symbols_[ELF64_R_SYM(relocation.r_info)];
      visit(Import{symbol, names_ + symbol.st_name,
                   reinterpret_cast<void**>(module_.bias + relocation.r_offset)});
    }
  }

  static bool fills_slot(const ElfW(Rela) & relocation);
  uint64_t dynamic_value(int64_t tag) const;
  template <class T>
  const T* dynamic_table(int64_t tag) const;
  bool is_read_only(uintptr_t page, uintptr_t page_bytes) const;

  LoadedModule module_;
  const ElfW(Sym) * symbols_;
  const char* names_;
  std::span<const ElfW(Rela)> call_relocations_;
  std::span<const ElfW(Rela)> other_relocations_;
};

/// Visits the executable and the libraries in the order in which they were loaded, but not ours.
/// The visitor must not call the loader.
template <class Visit>
void for_each_other_module(Visit visit) {
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t /*size*/, void* data) {
        static constexpr char kOurs = 0;
        const LoadedModule module{
            info->dlpi_addr, info->dlpi_name, {info->dlpi_phdr, info->dlpi_phnum}};
        const Linkage linkage(module);
        if (!linkage.contains(&kOurs)) (*static_cast<Visit*>(data))(module, linkage);
        return 0;
      },
      &visit);
}

}  // namespace lagline::recorder
