#include "fatbin/detail/cubin.h"

#include <unordered_map>

namespace lagline::fatbin::detail {
namespace {

/// In a symbol's `st_other`: a kernel, not a device function.
constexpr unsigned kEntryFlag = 0x10;
constexpr uint64_t kReservedSharedBytes = 1024;
constexpr std::string_view kCodePrefix = ".text.";

/// The sections .nv.info, .nv.info.KERNEL and .nv.compat are lists of these.
struct Attribute {
  static constexpr uint8_t kSizedFormat = 4;
  static constexpr uint8_t kStackSize = 0x12, kRegisterCount = 0x2f, kBarrierCount = 0x4c;
  static constexpr uint8_t kCompatSpecificTarget = 9;

  uint8_t format;
  uint8_t id;
  /// In the sized format, the number of bytes that follow.
  uint16_t value;
};

template <class Visit>
void for_each_attribute(Region list, Visit visit) {
  const char* what = "a kernel attribute";
  for (uint64_t at = 0; at < list.size();) {
    const auto attribute = list.read<Attribute>(at, what);
    const uint64_t size = attribute.format == Attribute::kSizedFormat ? attribute.value : 0;
    visit(attribute, list.slice(at + sizeof attribute, size, what));
    at += sizeof attribute + size;
  }
}

bool has_new_flags(const Elf64_Ehdr& header) { return header.e_ident[EI_ABIVERSION] >= 8; }

unsigned sm_of(const Elf64_Ehdr& header) {
  return (has_new_flags(header) ? header.e_flags >> 8 : header.e_flags) & 0xff;
}

class KernelReader {
 public:
  explicit KernelReader(std::string_view cubin)
      : elf_({cubin}), sections_(elf_.sections()), unread_bytes_(cubin.size()) {
    by_name_.reserve(sections_.size());
    for (const Section& section : sections_) by_name_.emplace(section.name, &section);
    read_function_attributes();
  }

  std::vector<Kernel> kernels() {
    std::vector<Kernel> kernels;
    const Section* table = find(".symtab");
    if (table == nullptr) return kernels;
    if (table->sh_link >= sections_.size()) throw Damage(0, "its symbols have no names");
    const Region symbols = elf_.contents(*table);
    const Region names = elf_.contents(sections_[table->sh_link]);
    for (uint32_t index = 0; index < symbols.size() / sizeof(Elf64_Sym); ++index) {
      const auto symbol = symbols.read<Elf64_Sym>(index * sizeof(Elf64_Sym), "a symbol");
      if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || (symbol.st_other & kEntryFlag) == 0 ||
          symbol.st_shndx == SHN_UNDEF) {
        continue;
      }
      const std::string_view name = names.text(symbol.st_name, "a kernel's name");
      consume(name.size());
      kernels.push_back({std::string(name), resources_of(name, index)});
    }
    return kernels;
  }

 private:
  /// Kernels that all point at the same bytes could make a small file cost gigabytes.
  void consume(uint64_t bytes) {
    if (bytes > unread_bytes_) throw Damage(0, "its kernels overlap");
    unread_bytes_ -= bytes;
  }

  const Section* find(std::string_view prefix, std::string_view kernel = {}) {
    const auto found = by_name_.find(key_.assign(prefix).append(kernel));
    return found == by_name_.end() ? nullptr : found->second;
  }

  uint64_t size_of(std::string_view prefix, std::string_view kernel) {
    const Section* section = find(prefix, kernel);
    return section == nullptr ? 0 : section->sh_size;
  }

  void read_function_attributes() {
    const Section* info = find(".nv.info");
    if (info == nullptr) return;
    for_each_attribute(elf_.contents(*info), [&](Attribute attribute, Region data) {
      auto* by_symbol = attribute.id == Attribute::kRegisterCount ? &registers_
                        : attribute.id == Attribute::kStackSize   ? &stack_bytes_
                                                                  : nullptr;
      if (by_symbol == nullptr) return;
      const char* what = "a kernel attribute";
      (*by_symbol)[data.read<uint32_t>(0, what)] = data.read<uint32_t>(4, what);
    });
  }

  Resources resources_of(std::string_view kernel, uint32_t symbol) {
    Resources resources;
    resources.linked = elf_.header().e_type != ET_REL;
    // Older cubins keep these two in spare bits of the code section's header.
    if (const Section* code = find(kCodePrefix, kernel)) {
      resources.registers = code->sh_info >> 24;
      resources.barriers = (code->sh_flags >> 20) & 0x1f;
    }
    if (registers_.contains(symbol)) resources.registers = registers_[symbol];
    if (const Section* info = find(".nv.info.", kernel)) {
      const Region attributes = elf_.contents(*info);
      consume(attributes.size());
      for_each_attribute(attributes, [&](Attribute attribute, Region) {
        if (attribute.id == Attribute::kBarrierCount) resources.barriers = attribute.value & 0xff;
      });
    }
    if (stack_bytes_[symbol] != UINT32_MAX) resources.stack_bytes = stack_bytes_[symbol];
    resources.shared_bytes = size_of(".nv.shared.", kernel);
    resources.constant_bytes = size_of(".nv.constant0.", kernel);
    resources.local_bytes = size_of(".nv.local.", kernel);
    if (resources.linked && sm_of(elf_.header()) >= 90 &&
        resources.shared_bytes >= kReservedSharedBytes) {
      resources.reserved_shared_bytes = kReservedSharedBytes;
    }
    return resources;
  }

  ElfFile elf_;
  std::vector<Section> sections_;
  uint64_t unread_bytes_;
  std::unordered_map<std::string_view, const Section*> by_name_;
  std::unordered_map<uint32_t, uint32_t> registers_;
  std::unordered_map<uint32_t, uint32_t> stack_bytes_;
  std::string key_;
};

}  // namespace

Arch cubin_arch(const ElfFile& cubin) {
  Arch arch{sm_of(cubin.header())};
  const uint32_t specific_flag = has_new_flags(cubin.header()) ? 0x8 : 0x800;
  if (cubin.header().e_flags & specific_flag) arch.variant = Arch::Variant::kSpecific;
  for (const Section& section : cubin.sections()) {
    if (section.name == ".nv.compat") {
      for_each_attribute(cubin.contents(section), [&](Attribute attribute, Region) {
        if (attribute.id == Attribute::kCompatSpecificTarget && (attribute.value & 0xff) != 0) {
          arch.variant = Arch::Variant::kSpecific;
        }
      });
    }
    // Only the assembler's command line tells a family target from the baseline.
    if (section.name == ".note.nv.tkinfo") {
      const std::string option = "-arch " + to_string(Arch{arch.sm, Arch::Variant::kFamily});
      if (cubin.contents(section).bytes.find(option) != std::string_view::npos) {
        arch.variant = Arch::Variant::kFamily;
      }
    }
  }
  return arch;
}

std::vector<Kernel> cubin_kernels(std::string_view cubin) { return KernelReader(cubin).kernels(); }

std::optional<std::vector<std::string>> cubin_head_symbols(std::string_view head) {
  // The section names follow the ELF header, and the symbol names follow them. Both tables
  // begin with these words, so the second marks the end of the first.
  constexpr std::string_view kTableStart{"\0.shstrtab\0", 11};
  if (!is_elf64(head) || head.size() < sizeof(Elf64_Ehdr)) return std::nullopt;
  head.remove_prefix(sizeof(Elf64_Ehdr));
  if (!head.starts_with(kTableStart)) return std::nullopt;
  const size_t end = head.find(kTableStart, 1);
  if (end == std::string_view::npos) return std::nullopt;

  const Region names{head.substr(0, end)};
  std::vector<std::string> symbols;
  for (uint64_t at = 0; at < names.size();) {
    const std::string_view name = names.text(at, "a section's name");
    if (name.starts_with(kCodePrefix)) symbols.emplace_back(name.substr(kCodePrefix.size()));
    at += name.size() + 1;
  }
  return symbols;
}

}  // namespace lagline::fatbin::detail
