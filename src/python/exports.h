// The symbols that a loaded program or library exports. Stripping leaves these, and reading them
// from memory works even if the file has been deleted or replaced since.
#pragma once

#include <string_view>

#include "python/memory.h"

namespace lagline::python {

class Exports {
 public:
  /// `header` is where the file's first byte is mapped. What is no ELF image exports nothing.
  Exports(Memory& memory, Address header);

  /// Where a symbol that is defined here lies in the process.
  std::optional<Extent> find(std::string_view name) const;
  /// All that is mapped of it.
  Extent extent() const { return extent_; }

 private:
  void read_dynamic(Extent section);
  std::optional<Extent> symbol_if_named(uint32_t index, std::string_view name) const;
  std::optional<Extent> find_by_gnu_hash(std::string_view name) const;
  std::optional<Extent> find_by_sysv_hash(std::string_view name) const;

  Memory* memory_;
  Extent extent_;
  Address bias_ = 0;
  Address symbols_ = 0;
  Address names_ = 0;
  Address gnu_hash_ = 0;
  Address sysv_hash_ = 0;
};

}  // namespace lagline::python
