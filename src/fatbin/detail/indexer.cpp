#include "fatbin/detail/indexer.h"

#include <algorithm>
#include <cstring>

#include "fatbin/detail/archive.h"
#include "fatbin/detail/container.h"
#include "fatbin/detail/cubin.h"
#include "fatbin/detail/elf_file.h"
#include "fatbin/detail/ptx.h"

namespace lagline::fatbin::detail {
namespace {

constexpr std::string_view kLinkedSection = ".nv_fatbin";
constexpr std::string_view kRelocatableSection = "__nv_relfatbin";
constexpr size_t kMaxProblems = 20;
/// The kernel maps many pages around each header that is read. Releasing them this often keeps
/// a walk over a library of any size small in memory.
constexpr uint64_t kReleaseIntervalBytes = 16 << 20;

class Indexer {
 public:
  Indexer(Index& index, Scope scope) : index_(index), scope_(scope) {}

  void add_file(Region file) {
    if (is_elf(file.bytes) && file.size() > EI_DATA && !is_elf64(file.bytes)) {
      throw Error(index_.path, std::nullopt, "only 64-bit little-endian ELF files can be read");
    }
    if (is_archive(file.bytes)) {
      surviving([&] { add_archive(file); });
    } else if (!add_object(file)) {
      throw Error(index_.path, 0,
                  std::string(file.size() == 0 ? "empty, so " : "") +
                      "not a program, library, object, archive, fatbin, cubin or PTX file");
    }
  }

  void add_containers(Region region, Origin origin) {
    // The linker pads with zeros between the containers of different objects.
    for (uint64_t at = 0; index_.problems.size() < kMaxProblems;) {
      at = region.bytes.find_first_not_of('\0', at);
      if (at >= region.size()) return;
      Region bytes;
      if (!surviving([&] { bytes = leading_container(region.from(at, "a container")); })) {
        at = find_signature(region, at + 1);
        continue;
      }
      Container container{origin, bytes.offset};
      surviving([&] { read_images(bytes, container.images); });
      keep(std::move(container));
      at += bytes.size();
      passed(bytes.size());
    }
  }

 private:
  /// Runs `work`, and notes damage as a problem. Returns whether there was none.
  template <class Work>
  bool surviving(Work work) {
    try {
      work();
      return true;
    } catch (const Damage& damage) {
      note(Error(with_member(index_.path, member_), damage.offset, damage.what()));
      return false;
    }
  }

  void note(const Error& problem) {
    if (index_.problems.size() < kMaxProblems) index_.problems.push_back(problem);
  }

  void keep(Container container) {
    if (container.images.empty()) return;
    for (Image& image : container.images) image.member = member_;
    index_.containers.push_back(std::move(container));
  }

  void passed(uint64_t bytes) {
    unreleased_bytes_ += bytes;
    if (unreleased_bytes_ < kReleaseIntervalBytes || index_.mappings.empty()) return;
    index_.mappings.back()->release_pages();
    unreleased_bytes_ = 0;
  }

  /// Returns whether the bytes are of a known kind.
  bool add_object(Region object) {
    if (is_elf(object.bytes)) {
      surviving([&] { add_elf(object); });
    } else if (object.bytes.starts_with(kContainerMagic)) {
      add_containers(object, Origin::kRegistered);
    } else if (const std::optional<Arch> arch = ptx_arch(object.bytes)) {
      add_bare_image(object, Kind::kPtx, *arch);
    } else {
      return false;
    }
    return true;
  }

  void add_bare_image(Region file, Kind kind, Arch arch) {
    const Image image{kind, arch, Compression::kNone, file.offset, file.size(), file.bytes};
    keep({Origin::kRegistered, file.offset, {image}});
  }

  void add_archive(Region archive) {
    ArchiveReader reader(archive);
    while (const std::optional<Member> member = reader.next()) {
      member_ = member->name;
      const Region contents = member->contents ? *member->contents : map_thin_member();
      if (!is_elf(contents.bytes) || is_elf64(contents.bytes)) add_object(contents);
      member_ = {};
    }
  }

  Region map_thin_member() {
    try {
      if (index_.mappings.empty()) {
        throw Error(index_.path, std::nullopt, "a thin archive can only be read from disk");
      }
      const std::string folder = index_.path.substr(0, index_.path.rfind('/') + 1);
      const std::string path = (member_.starts_with('/') ? "" : folder) + std::string(member_);
      return {index_.mappings.emplace_back(map_file(path))->text()};
    } catch (const Error& error) {
      note(error);
      return {};
    }
  }

  void add_elf(Region file) {
    const ElfFile elf(file);
    if (elf.header().e_machine == EM_CUDA) return add_bare_image(file, Kind::kElf, cubin_arch(elf));

    std::vector<Section> sections;
    surviving([&] { sections = elf.sections(); });
    // A truncated or fully stripped file has lost its section table, but not its containers.
    if (sections.empty()) return add_embedded(file);

    const bool linked = std::any_of(sections.begin(), sections.end(), [](const Section& section) {
      return section.name == kLinkedSection;
    });
    uint64_t unread_bytes = file.size();
    for (const Section& section : sections) {
      const bool is_fatbin = section.name == kLinkedSection || section.name == kRelocatableSection;
      const bool is_data = section.sh_type == SHT_PROGBITS &&
                           (section.sh_flags & (SHF_ALLOC | SHF_EXECINSTR)) == SHF_ALLOC;
      if (!is_fatbin && !(is_data && scope_ == Scope::kEverywhere)) continue;
      const Region contents = elf.contents(section);
      if (contents.size() > unread_bytes) throw Damage(contents.offset, "sections overlap");
      unread_bytes -= contents.size();
      if (!is_fatbin) {
        add_embedded(contents);
      } else if (section.name == kLinkedSection) {
        add_containers(contents, Origin::kRegistered);
      } else {
        add_containers(contents, linked ? Origin::kPrelinked : Origin::kRelocatable);
      }
    }
  }

  /// Other data may hold a container's signature by chance, so what does not parse is not damage.
  void add_embedded(Region data) {
    for (uint64_t at = find_signature(data, 0); at < data.size(); at = find_signature(data, at)) {
      try {
        const Region bytes = leading_container(data.from(at, "a container"));
        Container container{Origin::kEmbedded, bytes.offset};
        read_images(bytes, container.images);
        keep(std::move(container));
        at += bytes.size();
        passed(bytes.size());
      } catch (const Damage& damage) {
        at = std::max(at + 1, damage.offset - data.offset);
      }
    }
  }

  /// The region's size if there is none.
  uint64_t find_signature(Region region, uint64_t at) {
    for (; at < region.size(); at += kReleaseIntervalBytes) {
      const std::string_view piece =
          region.bytes.substr(at, kReleaseIntervalBytes + kContainerSignature.size());
      const auto* found = static_cast<const char*>(memmem(
          piece.data(), piece.size(), kContainerSignature.data(), kContainerSignature.size()));
      passed(found == nullptr ? piece.size() : found - piece.data());
      if (found != nullptr) return found - region.bytes.data();
    }
    return region.size();
  }

  Index& index_;
  Scope scope_;
  std::string_view member_;
  uint64_t unreleased_bytes_ = 0;
};

}  // namespace

void index_file(Index& index, Scope scope) {
  const MappedFile& file = *index.mappings.emplace_back(map_file(index.path));
  index_memory(index, file.text(), scope);
  file.release_pages();
}

void index_memory(Index& index, std::string_view bytes, Scope scope) {
  Indexer(index, scope).add_file({bytes});
}

void index_containers(Index& index, std::string_view bytes, Origin origin) {
  Indexer(index, Scope::kSections).add_containers({bytes}, origin);
}

std::string with_member(const std::string& path, std::string_view member) {
  return member.empty() ? path : path + "(" + std::string(member) + ")";
}

}  // namespace lagline::fatbin::detail
