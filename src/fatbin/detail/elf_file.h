// The little of 64-bit ELF that host files and cubins need.
#pragma once

#include <elf.h>

#include <string_view>
#include <vector>

#include "fatbin/detail/region.h"

namespace lagline::fatbin::detail {

inline bool is_elf(std::string_view bytes) { return bytes.starts_with(ELFMAG); }

/// Whether the file is of the only class and byte order that CUDA still has.
inline bool is_elf64(std::string_view bytes) { return bytes.starts_with(ELFMAG "\2\1"); }

struct Section : Elf64_Shdr {
  std::string_view name;
};

/// The constructor and every member throw Damage.
class ElfFile {
 public:
  explicit ElfFile(Region file);

  const Elf64_Ehdr& header() const { return header_; }
  std::vector<Section> sections() const;
  std::vector<Elf64_Phdr> segments() const;
  Region contents(const Elf64_Shdr& section) const;

 private:
  Region file_;
  Elf64_Ehdr header_;
};

}  // namespace lagline::fatbin::detail
