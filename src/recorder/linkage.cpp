#include "recorder/linkage.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

namespace lagline::recorder {
namespace {

constinit Lock protection_lock;

/// The symbols whose names share a bucket of a DT_GNU_HASH table with `name`.
std::pair<uint32_t, uint32_t> gnu_hash_chain(const uint32_t* table, std::string_view name) {
  uint32_t hash = 5381;
  for (const unsigned char letter : name) hash = hash * 33 + letter;
  const uint32_t bucket_count = table[0];
  const uint32_t first_hashed = table[1];
  const uint32_t* buckets = table + 4 + table[2] * (sizeof(ElfW(Addr)) / sizeof *table);
  const uint32_t first = bucket_count != 0 ? buckets[hash % bucket_count] : 0;
  if (first == 0) return {0, 0};
  uint32_t last = first;
  while ((buckets[bucket_count + last - first_hashed] & 1) == 0) ++last;
  return {first, last + 1};
}

}  // namespace

uint64_t Linkage::dynamic_value(int64_t tag) const {
  const auto* entry = reinterpret_cast<const ElfW(Dyn)*>(module_.segment(PT_DYNAMIC));
  for (; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == tag) return entry->d_un.d_val;
  }
  return 0;
}

/// The loader has added the bias only where the section is writable.
template <class T>
const T* Linkage::dynamic_table(int64_t tag) const {
  const uintptr_t address = dynamic_value(tag);
  if (address == 0) return nullptr;
  const auto* table = reinterpret_cast<const T*>(address);
  return contains(table) ? table : reinterpret_cast<const T*>(address + module_.bias);
}

Linkage::Linkage(const LoadedModule& module)
    : module_(module),
      symbols_(dynamic_table<ElfW(Sym)>(DT_SYMTAB)),
      names_(dynamic_table<char>(DT_STRTAB)),
      call_relocations_(dynamic_table<ElfW(Rela)>(DT_JMPREL),
                        dynamic_value(DT_PLTRELSZ) / sizeof(ElfW(Rela))),
      other_relocations_(dynamic_table<ElfW(Rela)>(DT_RELA),
                         dynamic_value(DT_RELASZ) / sizeof(ElfW(Rela))) {
  // The relative ones come first, and are most.
  other_relocations_ =
      other_relocations_.subspan(std::min(dynamic_value(DT_RELACOUNT), other_relocations_.size()));
}

bool Linkage::fills_slot(const ElfW(Rela) & relocation) {
  const uint32_t type = ELF64_R_TYPE(relocation.r_info);
#if defined(__x86_64__)
  return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT;
#else
  return type == R_AARCH64_JUMP_SLOT || type == R_AARCH64_GLOB_DAT;
#endif
}

bool Linkage::contains(const void* address) const {
  const uintptr_t offset = reinterpret_cast<uintptr_t>(address) - module_.bias;
  return std::any_of(module_.segments.begin(), module_.segments.end(), [&](const auto& segment) {
    return segment.p_type == PT_LOAD && offset - segment.p_vaddr < segment.p_memsz;
  });
}

void* Linkage::function(const char* name) const {
  std::pair<uint32_t, uint32_t> candidates;
  if (const auto* table = dynamic_table<uint32_t>(DT_GNU_HASH)) {
    candidates = gnu_hash_chain(table, name);
  } else if (const auto* old_table = dynamic_table<uint32_t>(DT_HASH)) {
    candidates = {0, old_table[1]};
  }
  for (uint32_t index = candidates.first; index < candidates.second; ++index) {
    const ElfW(Sym)& symbol = symbols_[index];
    if (symbol.st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol.st_info) == STT_FUNC &&
        std::strcmp(names_ + symbol.st_name, name) == 0) {
      return reinterpret_cast<void*>(module_.bias + symbol.st_value);
    }
  }
  return nullptr;
}

bool Linkage::is_read_only(uintptr_t page, uintptr_t page_bytes) const {
  return std::any_of(module_.segments.begin(), module_.segments.end(), [&](const auto& segment) {
    const uintptr_t begin = module_.bias + segment.p_vaddr;
    return segment.p_type == PT_GNU_RELRO && page >= (begin & -page_bytes) &&
           page < ((begin + segment.p_memsz) & -page_bytes);
  });
}

bool Linkage::rebind(void** slot, void* target, bool may_wait) const {
  const uintptr_t page_bytes = getpagesize();
  const uintptr_t page = reinterpret_cast<uintptr_t>(slot) & -page_bytes;
  const bool read_only = is_read_only(page, page_bytes);
  auto* memory = reinterpret_cast<void*>(page);
  if (read_only && !(may_wait ? protection_lock.acquire() : protection_lock.try_acquire())) {
    return false;
  }
  const bool writable = !read_only || mprotect(memory, page_bytes, PROT_READ | PROT_WRITE) == 0;
  if (writable) __atomic_store_n(slot, target, __ATOMIC_RELEASE);
  if (read_only) {
    mprotect(memory, page_bytes, PROT_READ);
    protection_lock.release();
  }
  return writable;
}

}  // namespace lagline::recorder
