#include "python/exports.h"

#include <elf.h>

#include <algorithm>
#include <array>
#include <string>

namespace lagline::python {
namespace {

/// A linker leaves a handful of symbols in one bucket.
constexpr int kLongestChain = 256;

}  // namespace

Exports::Exports(Memory& memory, Address header) : memory_(&memory) {
  const auto file = memory.value_at<Elf64_Ehdr>(header);
  Elf64_Phdr all[64];
  if (!file || std::memcmp(file->e_ident, ELFMAG, SELFMAG) != 0 ||
      file->e_ident[EI_CLASS] != ELFCLASS64 || file->e_phnum > std::size(all) ||
      !memory.copy({header + file->e_phoff, file->e_phnum * sizeof all[0]}, all)) {
    return;
  }
  const std::span<const Elf64_Phdr> segments(all, file->e_phnum);
  const auto first = std::ranges::find(segments, uint32_t{PT_LOAD}, &Elf64_Phdr::p_type);
  const auto dynamic = std::ranges::find(segments, uint32_t{PT_DYNAMIC}, &Elf64_Phdr::p_type);
  if (first == segments.end() || dynamic == segments.end()) return;
  bias_ = header - (first->p_vaddr - first->p_offset);
  for (const Elf64_Phdr& segment : segments) {
    if (segment.p_type != PT_LOAD) continue;
    extent_ = {header, bias_ + segment.p_vaddr + segment.p_memsz - header};
  }
  read_dynamic({bias_ + dynamic->p_vaddr, dynamic->p_memsz});
}

void Exports::read_dynamic(Extent section) {
  Elf64_Dyn all[256];
  const size_t count = std::min(section.bytes / sizeof all[0], std::size(all));
  if (!memory_->copy({section.begin, count * sizeof all[0]}, all)) return;
  for (const Elf64_Dyn& entry : std::span(all, count)) {
    if (entry.d_tag == DT_NULL) break;
    // The loader adds the bias in place, unless the section is read-only.
    const Address table = entry.d_un.d_ptr + (entry.d_un.d_ptr < bias_ ? bias_ : 0);
    if (entry.d_tag == DT_SYMTAB) symbols_ = table;
    if (entry.d_tag == DT_STRTAB) names_ = table;
    if (entry.d_tag == DT_GNU_HASH) gnu_hash_ = table;
    if (entry.d_tag == DT_HASH) sysv_hash_ = table;
  }
}

std::optional<Extent> Exports::symbol_if_named(uint32_t index, std::string_view name) const {
  const auto symbol = memory_->value_at<Elf64_Sym>(symbols_ + index * sizeof(Elf64_Sym));
  std::string found(name.size() + 1, '\0');
  if (!symbol || symbol->st_shndx == SHN_UNDEF ||
      !memory_->copy({names_ + symbol->st_name, found.size()}, found.data()) ||
      !found.starts_with(name) || found.back() != '\0') {
    return std::nullopt;
  }
  return Extent{bias_ + symbol->st_value, symbol->st_size};
}

std::optional<Extent> Exports::find_by_gnu_hash(std::string_view name) const {
  uint32_t hash = 5381;
  for (const char letter : name) hash = hash * 33 + static_cast<uint8_t>(letter);
  const auto head = memory_->value_at<std::array<uint32_t, 4>>(gnu_hash_);
  if (!head || (*head)[0] == 0) return std::nullopt;
  const auto [bucket_count, first_symbol, filter_words, filter_shift] = *head;
  const Address buckets = gnu_hash_ + sizeof *head + Address{8} * filter_words;
  const Address hashes = buckets + Address{4} * bucket_count;
  uint32_t index =
      memory_->value_at<uint32_t>(buckets + Address{4} * (hash % bucket_count)).value_or(0);
  for (int step = 0; index != 0 && index >= first_symbol && step < kLongestChain; ++step, ++index) {
    const auto stored = memory_->value_at<uint32_t>(hashes + Address{4} * (index - first_symbol));
    if (!stored) break;
    if ((*stored | 1) == (hash | 1)) {
      if (const auto found = symbol_if_named(index, name)) return found;
    }
    if ((*stored & 1) != 0) break;
  }
  return std::nullopt;
}

std::optional<Extent> Exports::find_by_sysv_hash(std::string_view name) const {
  uint32_t hash = 0;
  for (const char letter : name) {
    hash = (hash << 4) + static_cast<uint8_t>(letter);
    hash = (hash ^ (hash >> 24 & 0xF0)) & 0x0FFFFFFF;
  }
  const auto word = [&](Address index) {
    return memory_->value_at<uint32_t>(sysv_hash_ + 4 * index).value_or(0);
  };
  const Address bucket_count = word(0);
  uint32_t index = bucket_count != 0 ? word(2 + hash % bucket_count) : 0;
  for (int step = 0; index != 0 && step < kLongestChain; ++step) {
    if (const auto found = symbol_if_named(index, name)) return found;
    index = word(2 + bucket_count + index);
  }
  return std::nullopt;
}

std::optional<Extent> Exports::find(std::string_view name) const {
  if (gnu_hash_ != 0) return find_by_gnu_hash(name);
  return sysv_hash_ != 0 ? find_by_sysv_hash(name) : std::nullopt;
}

}  // namespace lagline::python
