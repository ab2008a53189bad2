// The layout of a fatbin container. NVIDIA does not document it.
//
//   ContainerHeader | ImageHeader, strings, payload | ImageHeader, strings, payload | ...
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "fatbin/detail/region.h"
#include "fatbin/image.h"

namespace lagline::fatbin::detail {

inline constexpr std::string_view kContainerMagic = "\x50\xed\x55\xba";
/// The magic, version 1 and a header of 16 bytes: long enough to search other data for.
inline constexpr std::string_view kContainerSignature{"\x50\xed\x55\xba\x01\x00\x10\x00", 8};

struct ContainerHeader {
  uint32_t magic;
  uint16_t version;
  uint16_t header_bytes;
  uint64_t images_bytes;
};
static_assert(sizeof(ContainerHeader) == 16);

struct ImageHeader {
  static constexpr uint16_t kPtx = 1, kElf = 2, kLto = 8;
  static constexpr uint64_t kCompressionMask = 0xf000, kLz4 = 0x2000, kZstd = 0x8000;
  static constexpr uint64_t kSpecificTarget = 0x100000, kFamilyTarget = 0x200000;

  uint16_t kind;
  uint16_t version;
  /// This structure and the strings after it.
  uint32_t header_bytes;
  uint64_t padded_bytes;
  /// 0 in a raw image, like `unpacked_bytes`.
  uint32_t compressed_bytes;
  uint32_t options_offset;
  uint32_t code_version;
  uint32_t sm;
  /// From the start of this structure.
  uint32_t identifier_offset;
  uint32_t identifier_bytes;
  uint64_t flags;
  uint64_t obfuscation_key;
  uint64_t unpacked_bytes;
};
static_assert(sizeof(ImageHeader) == 64);

/// The whole container that `region` starts with. Throws Damage.
Region leading_container(Region region);

/// Appends a container's images. Throws Damage at the first bad one, and keeps those before it.
void read_images(Region container, std::vector<Image>& images);

/// The container at an address, by its own account of its length. Empty if there is none.
std::string_view container_in_memory(const void* address);

}  // namespace lagline::fatbin::detail
