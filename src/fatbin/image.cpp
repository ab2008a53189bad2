#include "fatbin/image.h"

#include <charconv>

namespace lagline::fatbin {
namespace {

/// Tegra GPUs share machine code with no other, whatever their numbers suggest.
bool is_tegra(unsigned sm) {
  return sm == 32 || sm == 53 || sm == 62 || sm == 72 || sm == 87 || sm == 101;
}

bool is_same_or_later_in_family(unsigned gpu, unsigned target) {
  if (is_tegra(gpu) || is_tegra(target)) return gpu == target;
  return gpu / 10 == target / 10 && gpu >= target;
}

bool is_preferred(const Image& a, const Image& b) {
  return a.kind != b.kind ? a.kind == Kind::kElf : a.arch > b.arch;
}

}  // namespace

std::optional<Arch> parse_arch(std::string_view text) {
  for (const std::string_view prefix : {"sm_", "compute_", "sm"}) {
    if (!text.starts_with(prefix)) continue;
    text.remove_prefix(prefix.size());
    break;
  }
  Arch arch;
  if (text.ends_with('a')) arch.variant = Arch::Variant::kSpecific;
  if (text.ends_with('f')) arch.variant = Arch::Variant::kFamily;
  if (arch.variant != Arch::Variant::kBaseline) text.remove_suffix(1);

  std::string digits(text);
  if (digits.size() > 2 && digits[digits.size() - 2] == '.') digits.erase(digits.size() - 2, 1);
  const char* end = digits.data() + digits.size();
  const bool is_number = std::from_chars(digits.data(), end, arch.sm).ptr == end;
  if (!is_number || arch.sm < 10 || arch.sm > 999) return std::nullopt;
  return arch;
}

bool runs_on(const Image& image, unsigned sm) {
  if (image.kind != Kind::kElf && image.kind != Kind::kPtx) return false;
  if (image.arch.variant == Arch::Variant::kSpecific) return sm == image.arch.sm;
  if (image.kind == Kind::kPtx && image.arch.variant == Arch::Variant::kBaseline) {
    return sm >= image.arch.sm;
  }
  return is_same_or_later_in_family(sm, image.arch.sm);
}

const Image* best_image(const Container& container, unsigned sm, bool force_jit) {
  const Image* best = nullptr;
  for (const Image& image : container.images) {
    if (!runs_on(image, sm) || (force_jit && image.kind != Kind::kPtx)) continue;
    if (best == nullptr || is_preferred(image, *best)) best = &image;
  }
  return best;
}

bool is_readable(const Image& image) {
  return (image.kind == Kind::kElf || image.kind == Kind::kPtx) &&
         image.compression != Compression::kUnknown;
}

std::string to_string(Arch arch) {
  constexpr const char* kSuffixes[] = {"", "f", "a"};
  return "sm_" + std::to_string(arch.sm) + kSuffixes[static_cast<int>(arch.variant)];
}

std::string_view to_string(Kind kind) {
  constexpr std::string_view kNames[] = {"elf", "ptx", "lto", "unknown"};
  return kNames[static_cast<int>(kind)];
}

std::string_view to_string(Compression compression) {
  constexpr std::string_view kNames[] = {"none", "lz4", "zstd", "unknown"};
  return kNames[static_cast<int>(compression)];
}

std::string_view to_string(Origin origin) {
  constexpr std::string_view kNames[] = {"registered", "relocatable", "prelinked", "embedded"};
  return kNames[static_cast<int>(origin)];
}

}  // namespace lagline::fatbin
