#include "format/pack.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <optional>

#include "format/layout.h"
#include "format/system_files.h"

namespace lagline::format {
namespace {

/// Headers and members both begin at multiples of this.
constexpr size_t kTarBlock = 512;

struct TarField {
  size_t at;
  size_t size;

  std::string_view in(std::string_view header) const { return header.substr(at, size); }
  void set(std::string& header, std::string_view text) const {
    header.replace(at, text.size(), text);
  }
};

constexpr TarField kTarName{0, 100};
constexpr TarField kTarMode{100, 8};
constexpr TarField kTarOwners{108, 16};
constexpr TarField kTarSize{124, 12};
constexpr TarField kTarTime{136, 12};
constexpr TarField kTarChecksum{148, 8};
constexpr TarField kTarType{156, 1};
constexpr TarField kTarMagic{257, 8};
/// A size with this first byte is binary and big-endian: octal digits end at 8 GB.
constexpr char kBinarySize = '\x80';

uint64_t tar_number(std::string_view field) {
  uint64_t value = 0;
  if (field[0] == kBinarySize) {
    for (const unsigned char byte : field.substr(1)) value = value << 8 | byte;
    return value;
  }
  for (const char digit : before(field, '\0')) {
    if (digit != ' ') value = value * 8 + (digit - '0');
  }
  return value;
}

/// Of all bytes, with those of the checksum taken as blanks.
uint64_t tar_checksum(std::string_view header) {
  const auto sum = [](std::string_view bytes) {
    return std::accumulate(bytes.begin(), bytes.end(), uint64_t{0},
                           [](uint64_t total, unsigned char byte) { return total + byte; });
  };
  return sum(header) - sum(kTarChecksum.in(header)) + kTarChecksum.size * ' ';
}

bool is_tar_header(std::string_view block) {
  return kTarMagic.in(block).starts_with("ustar") &&
         tar_number(kTarChecksum.in(block)) == tar_checksum(block);
}

}  // namespace

PackIndex read_pack_index(const std::filesystem::path& pack) {
  // A window at a time, so that a pack's size does not count against the reader's memory.
  constexpr uint64_t kWindowBytes = 1 << 20;
  const uint64_t size = std::filesystem::file_size(pack);
  std::optional<MappedFile> window;
  uint64_t window_start = 0;
  PackIndex index;
  size_t blank_blocks = 0;
  for (uint64_t at = 0; at + kTarBlock <= size;) {
    if (!window || at + kTarBlock > window_start + kWindowBytes) {
      window.emplace(pack, Extent{window_start = at, kWindowBytes});
    }
    const std::string_view block = window->text().substr(at - window_start, kTarBlock);
    at += kTarBlock;
    if (block.size() == kTarBlock && is_tar_header(block)) {
      index.damaged = index.damaged || blank_blocks > 0;
      blank_blocks = 0;
      const Extent extent{at, std::min(tar_number(kTarSize.in(block)), size - at)};
      const std::filesystem::path name = before(kTarName.in(block), '\0');
      if (kTarType.in(block) == "0") index.members[name.filename()] = extent;
      if (name.filename() == kManifestFile) index.manifests.insert(name.lexically_normal());
      at += extent.size + pack_padding(extent.size).size();
    } else if (block.find_first_not_of('\0') == std::string_view::npos) {
      ++blank_blocks;
    } else {
      index.damaged = true;
      // A large file of another kind is not worth searching to its end.
      if (index.members.empty() && at > kWindowBytes) break;
    }
  }
  // tar fills the end to 10 KB. More is a tail that was wiped.
  index.damaged = index.damaged || blank_blocks < 2 || blank_blocks > 21;
  return index;
}

std::string pack_header(const std::string& name, uint64_t size_bytes, int64_t unix_s,
                        unsigned mode) {
  using namespace std::string_view_literals;
  if (name.size() > kTarName.size) {
    throw std::runtime_error(fmt::format("the name {} is too long for a pack; shorten it", name));
  }
  std::string size = fmt::format("{:011o}", size_bytes);
  if (size.size() >= kTarSize.size) {
    size.assign(kTarSize.size, '\0');
    for (size_t i = size.size(); size_bytes > 0; size_bytes >>= 8) size[--i] = size_bytes & 0xFF;
    size[0] = kBinarySize;
  }
  std::string header(kTarBlock, '\0');
  kTarName.set(header, name);
  kTarMode.set(header, fmt::format("{:07o}", mode));
  kTarOwners.set(header, fmt::format("{0:07}{1}{0:07}", 0, '\0'));
  kTarSize.set(header, size);
  kTarTime.set(header, fmt::format("{:011o}", std::clamp<int64_t>(unix_s, 0, UINT32_MAX)));
  kTarType.set(header, "0");
  kTarMagic.set(header, "ustar\00000"sv);
  kTarChecksum.set(header, fmt::format("{:06o}{} ", tar_checksum(header), '\0'));
  return header;
}

std::string pack_padding(uint64_t size_bytes) { return std::string(-size_bytes % kTarBlock, '\0'); }

std::string pack_trailer() { return std::string(2 * kTarBlock, '\0'); }

}  // namespace lagline::format
