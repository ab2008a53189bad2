#include "symbols/resolver.h"

#include "symbols/module_file.h"

namespace lagline::symbols {

void Resolver::add(const format::Catalog& catalog) {
  const auto want = [&](const format::Frame& frame) {
    const format::Module& module = catalog.modules[frame.module];
    if (module.key.empty() || known_.contains(module.key, frame.offset)) return;
    Wanted& wanted = by_key_[std::string(module.key)];
    wanted.paths.emplace(module.path);
    if (wanted.offsets.insert(frame.offset).second) ++wanted_;
  };
  for (const format::Site& site : catalog.sites) {
    for (const format::Frame& frame : site.path) want(frame);
  }
  for (const format::Spot& spot : catalog.spots) want(spot.frame);
}

format::SymbolTable Resolver::resolve() const {
  format::SymbolTable found;
  for (const auto& [key, wanted] : by_key_) {
    for (const std::string& path : wanted.paths) {
      const ModuleFile file(path);
      if (file.key() != key) continue;
      for (const uint64_t offset : wanted.offsets) found.add(key, offset, file.locate(offset));
      break;
    }
  }
  return found;
}

}  // namespace lagline::symbols
