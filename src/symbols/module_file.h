// Names addresses in one executable or library, from its symbols and its debug information.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "format/symbol_table.h"
#include "symbols/symbol_index.h"

struct Dwfl;

namespace lagline::symbols {

class ModuleFile {
 public:
  /// Separate debug files are looked for by build id and by debug link, on this host only.
  explicit ModuleFile(const std::string& path);

  /// As in `format::Module::key`. Empty if the file is missing or is no ELF file.
  const std::string& key() const { return key_; }

  /// Where the call that returns to `offset` stands, innermost first. Empty if nothing covers it.
  std::vector<format::Location> locate(uint64_t offset) const;

 private:
  std::unique_ptr<Dwfl, void (*)(Dwfl*)> session_;
  bool names_only_;
  Dwfl_Module* module_ = nullptr;
  uint64_t bias_ = 0;
  std::string key_;
  mutable std::optional<SymbolIndex> symbols_;
};

}  // namespace lagline::symbols
