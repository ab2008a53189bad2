#include "probes/mpi/weak_references.h"

#include <strings.h>
#include <sys/mman.h>
#include <unistd.h>

#include "recorder/keep_errno.h"
#include "recorder/lock.h"

namespace lagline::mpi {
namespace {

#if defined(__x86_64__)
constexpr uint32_t kAddressOfSymbol = R_X86_64_GLOB_DAT;
#else
constexpr uint32_t kAddressOfSymbol = R_AARCH64_GLOB_DAT;
#endif

recorder::Lock protection_lock;

const Elf64_Phdr* find_segment(const Module& module, uint32_t type) {
  for (const Elf64_Phdr& segment : module.segments) {
    if (segment.p_type == type) return &segment;
  }
  return nullptr;
}

/// The values of the dynamic section that lead to the relocations with symbols.
class DynamicSection {
 public:
  explicit DynamicSection(const Module& module) : module_(module) {
    if (const Elf64_Phdr* segment = find_segment(module, PT_DYNAMIC)) {
      entries_ = reinterpret_cast<const Elf64_Dyn*>(module.bias + segment->p_vaddr);
    }
  }

  std::span<const Elf64_Rela> symbol_relocations() const {
    const size_t all = value(DT_RELASZ) / sizeof(Elf64_Rela);
    const size_t relative = value(DT_RELACOUNT);
    if (all <= relative) return {};
    return {table<Elf64_Rela>(DT_RELA) + relative, all - relative};
  }
  const Elf64_Sym& symbol(size_t index) const { return table<Elf64_Sym>(DT_SYMTAB)[index]; }
  const char* name(const Elf64_Sym& symbol) const {
    return table<char>(DT_STRTAB) + symbol.st_name;
  }

 private:
  uint64_t value(int64_t tag) const {
    for (const Elf64_Dyn* entry = entries_; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag == tag) return entry->d_un.d_val;
    }
    return 0;
  }

  /// The loader has added the bias only where the section is writable.
  template <class T>
  const T* table(int64_t tag) const {
    const uintptr_t address = value(tag);
    return reinterpret_cast<const T*>(module_.range.contains(address) ? address
                                                                      : address + module_.bias);
  }

  const Module& module_;
  const Elf64_Dyn* entries_ = nullptr;
};

void clear_slot(const Module& module, void** slot) {
  const uintptr_t page_bytes = getpagesize();
  const uintptr_t page = reinterpret_cast<uintptr_t>(slot) & -page_bytes;
  const Elf64_Phdr* relro = find_segment(module, PT_GNU_RELRO);
  const uintptr_t begin = relro != nullptr ? module.bias + relro->p_vaddr : 0;
  const bool read_only = relro != nullptr && page >= (begin & -page_bytes) &&
                         page < ((begin + relro->p_memsz) & -page_bytes);
  auto* memory = reinterpret_cast<void*>(page);
  const recorder::Guard guard{protection_lock};
  if (!guard || (read_only && mprotect(memory, page_bytes, PROT_READ | PROT_WRITE) != 0)) return;
  *slot = nullptr;
  if (read_only) mprotect(memory, page_bytes, PROT_READ);
}

/// The modules that came with the program may ask before any call reaches us.
[[gnu::constructor]] void clear_weak_references_at_start() {
  const recorder::KeepErrno keep;
  for (size_t number = 0;; ++number) {
    const Module module = module_number(number);
    if (module.range.size == 0) return;
    clear_unmet_weak_references(module);
  }
}

}  // namespace

void clear_unmet_weak_references(const Module& module) {
  const DynamicSection dynamic(module);
  for (const Elf64_Rela& relocation : dynamic.symbol_relocations()) {
    if (ELF64_R_TYPE(relocation.r_info) != kAddressOfSymbol) continue;
    auto** slot = reinterpret_cast<void**>(module.bias + relocation.r_offset);
    if (!is_ours(*slot)) continue;
    const Elf64_Sym& symbol = dynamic.symbol(ELF64_R_SYM(relocation.r_info));
    const char* name = dynamic.name(symbol);
    if (ELF64_ST_BIND(symbol.st_info) == STB_WEAK && symbol.st_shndx == SHN_UNDEF &&
        strncasecmp(name, "mpi_", 4) == 0 && next_symbol(name) == nullptr &&
        symbol_near(module, name) == nullptr) {
      clear_slot(module, slot);
    }
  }
}

}  // namespace lagline::mpi
