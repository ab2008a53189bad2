// Finds the names that a run lacks.
#pragma once

#include <map>
#include <set>

#include "format/catalog.h"
#include "format/symbol_table.h"

namespace lagline::symbols {

class Resolver {
 public:
  /// `known` must outlive the resolver.
  explicit Resolver(const format::SymbolTable& known) : known_(known) {}

  /// Notes the frames of a process's sites and samples that have not been looked up.
  void add(const format::Catalog& catalog);
  /// How many addresses have been noted.
  size_t wanted() const { return wanted_; }

  /// Opens each module once. A file that is gone or has been rebuilt gives nothing.
  format::SymbolTable resolve() const;

 private:
  struct Wanted {
    std::set<std::string> paths;
    std::set<uint64_t> offsets;
  };

  const format::SymbolTable& known_;
  std::map<std::string, Wanted> by_key_;
  size_t wanted_ = 0;
};

}  // namespace lagline::symbols
