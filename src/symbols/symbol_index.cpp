#include "symbols/symbol_index.h"

#include <elfutils/libdwfl.h>

#include <algorithm>

namespace lagline::symbols {

SymbolIndex::SymbolIndex(Dwfl_Module* module) {
  // Of equal aliases the last one here wins, which is the first in the file.
  for (int index = dwfl_module_getsymtab(module); index-- > 1;) {
    GElf_Sym symbol{};
    GElf_Addr address = 0;
    const char* name =
        dwfl_module_getsym_info(module, index, &symbol, &address, nullptr, nullptr, nullptr);
    if (name == nullptr || *name == '\0' || symbol.st_size == 0 || symbol.st_shndx == SHN_UNDEF ||
        GELF_ST_TYPE(symbol.st_info) == STT_TLS) {
      continue;
    }
    const int binding = GELF_ST_BIND(symbol.st_info);
    const int preference = binding == STB_LOCAL ? 0 : binding == STB_WEAK ? 1 : 2;
    symbols_.push_back({address, address + symbol.st_size, 0, preference, name});
  }
  std::ranges::stable_sort(symbols_, {}, [](const Symbol& symbol) {
    return std::pair(symbol.begin, symbol.preference);
  });
  uint64_t reach = 0;
  for (Symbol& symbol : symbols_) symbol.reach = reach = std::max(reach, symbol.end);
}

const char* SymbolIndex::name_at(uint64_t address) const {
  auto symbol = std::ranges::upper_bound(symbols_, address, {}, &Symbol::begin);
  while (symbol != symbols_.begin() && (--symbol)->reach > address) {
    if (address < symbol->end) return symbol->name;
  }
  return nullptr;
}

}  // namespace lagline::symbols
