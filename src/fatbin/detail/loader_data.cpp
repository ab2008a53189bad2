#include "fatbin/detail/loader_data.h"

#include <algorithm>

#include "fatbin/detail/elf_file.h"

namespace lagline::fatbin::detail {
namespace {

struct CacheEntry {
  int32_t flags;
  uint32_t name;
  uint32_t path;
  uint32_t os_version;
  uint64_t hardware_capabilities;
};

std::vector<Elf64_Dyn> dynamic_entries(Region file, const std::vector<Elf64_Phdr>& segments) {
  const auto dynamic =
      std::find_if(segments.begin(), segments.end(),
                   [](const Elf64_Phdr& segment) { return segment.p_type == PT_DYNAMIC; });
  std::vector<Elf64_Dyn> entries;
  if (dynamic == segments.end() || dynamic->p_filesz == 0) return entries;
  const char* what = "the dynamic section";
  const Region table = file.slice(dynamic->p_offset, dynamic->p_filesz, what);
  for (uint64_t at = 0; table.holds(at, sizeof(Elf64_Dyn)); at += sizeof(Elf64_Dyn)) {
    const auto entry = table.read<Elf64_Dyn>(at, what);
    if (entry.d_tag == DT_NULL) break;
    entries.push_back(entry);
  }
  return entries;
}

Region dynamic_strings(Region file, const std::vector<Elf64_Phdr>& segments,
                       const std::vector<Elf64_Dyn>& entries) {
  const auto table = std::find_if(entries.begin(), entries.end(),
                                  [](const Elf64_Dyn& entry) { return entry.d_tag == DT_STRTAB; });
  if (table == entries.end()) return {};
  for (const Elf64_Phdr& segment : segments) {
    const uint64_t into = table->d_un.d_ptr - segment.p_vaddr;
    if (segment.p_type == PT_LOAD && into < segment.p_filesz) {
      return file.from(segment.p_offset + into, "the dynamic string table");
    }
  }
  return {};
}

}  // namespace

DynamicInfo read_dynamic_info(std::string_view bytes) {
  const Region file{bytes};
  const ElfFile elf(file);
  DynamicInfo info;
  info.machine = elf.header().e_machine;
  if (info.machine == EM_CUDA) return info;

  const std::vector<Elf64_Phdr> segments = elf.segments();
  for (const Elf64_Phdr& segment : segments) info.is_program |= segment.p_type == PT_INTERP;
  const std::vector<Elf64_Dyn> entries = dynamic_entries(file, segments);
  const Region strings = dynamic_strings(file, segments, entries);
  uint64_t unread_bytes = file.size();
  for (const Elf64_Dyn& entry : entries) {
    const auto text = [&] {
      const std::string_view name = strings.text(entry.d_un.d_val, "a library's name");
      if (name.size() > unread_bytes) throw Damage(strings.offset, "library names overlap");
      unread_bytes -= name.size();
      return std::string(name);
    };
    if (entry.d_tag == DT_NEEDED) info.needed.push_back(text());
    if (entry.d_tag == DT_SONAME) info.soname = text();
    if (entry.d_tag == DT_RPATH) info.rpath = text();
    if (entry.d_tag == DT_RUNPATH) info.runpath = text();
    if (entry.d_tag == DT_FLAGS_1) info.shuns_system_folders = entry.d_un.d_val & DF_1_NODEFLIB;
  }
  if (info.runpath) info.rpath.reset();
  return info;
}

std::multimap<std::string, std::string> read_loader_cache(std::string_view bytes) {
  // Before glibc 2.32, a table in an older format comes first.
  constexpr std::string_view kMagic = "glibc-ld.so.cache1.1";
  constexpr uint64_t kHeaderBytes = 48;
  const char* what = "the loader's cache";
  std::multimap<std::string, std::string> paths;
  try {
    const Region cache = Region{bytes}.from(bytes.find(kMagic), what);
    const auto count = cache.read<uint32_t>(kMagic.size(), what);
    for (uint64_t index = 0; index < count; ++index) {
      const auto entry = cache.read<CacheEntry>(kHeaderBytes + index * sizeof(CacheEntry), what);
      // A build for a particular CPU has the same GPU code as the plain one.
      if (entry.hardware_capabilities != 0) continue;
      paths.emplace(cache.text(entry.name, what), cache.text(entry.path, what));
    }
  } catch (const Damage&) {
    paths.clear();
  }
  return paths;
}

}  // namespace lagline::fatbin::detail
