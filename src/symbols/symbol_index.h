// A module's symbols, sorted by address. elfutils reads the whole table for each address.
#pragma once

#include <cstdint>
#include <vector>

struct Dwfl_Module;

namespace lagline::symbols {

class SymbolIndex {
 public:
  explicit SymbolIndex(Dwfl_Module* module);

  /// The symbol that covers the address, or null. In a stripped file, the nearest one below is
  /// often another function's. The name lives as long as the module.
  const char* name_at(uint64_t address) const;

 private:
  struct Symbol {
    uint64_t begin;
    uint64_t end;
    /// The furthest end of this one and all before it.
    uint64_t reach;
    int preference;
    const char* name;
  };

  std::vector<Symbol> symbols_;
};

}  // namespace lagline::symbols
