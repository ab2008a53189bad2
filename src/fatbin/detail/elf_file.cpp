#include "fatbin/detail/elf_file.h"

#include <algorithm>

namespace lagline::fatbin::detail {

ElfFile::ElfFile(Region file) : file_(file), header_(file.read<Elf64_Ehdr>(0, "the ELF header")) {
  if (!is_elf64(file.bytes)) throw Damage(file.offset, "not 64-bit little-endian ELF");
}

std::vector<Section> ElfFile::sections() const {
  if (header_.e_shoff == 0) return {};
  const char* what = "the section table";
  // Values too large for the ELF header are in the first section's.
  const auto first = file_.read<Elf64_Shdr>(header_.e_shoff, what);
  const uint64_t count = header_.e_shnum != 0 ? header_.e_shnum : first.sh_size;
  const uint64_t names_index =
      header_.e_shstrndx != SHN_XINDEX ? header_.e_shstrndx : first.sh_link;
  const Region table =
      file_.slice(header_.e_shoff, std::min<uint64_t>(count, UINT32_MAX) * sizeof first, what);
  const Region names = contents(table.read<Elf64_Shdr>(names_index * sizeof first, what));

  std::vector<Section> sections;
  sections.reserve(count);
  for (uint64_t at = 0; at < table.size(); at += sizeof first) {
    const auto section = table.read<Elf64_Shdr>(at, what);
    sections.push_back({section, names.text(section.sh_name, "a section's name")});
  }
  return sections;
}

std::vector<Elf64_Phdr> ElfFile::segments() const {
  std::vector<Elf64_Phdr> segments;
  if (header_.e_phnum == 0) return segments;
  const char* what = "the segment table";
  const Region table = file_.slice(header_.e_phoff, header_.e_phnum * sizeof(Elf64_Phdr), what);
  for (uint64_t at = 0; at < table.size(); at += sizeof(Elf64_Phdr)) {
    segments.push_back(table.read<Elf64_Phdr>(at, what));
  }
  return segments;
}

Region ElfFile::contents(const Elf64_Shdr& section) const {
  if (section.sh_type == SHT_NOBITS) return {{}, file_.offset};
  return file_.slice(section.sh_offset, section.sh_size, "a section");
}

}  // namespace lagline::fatbin::detail
