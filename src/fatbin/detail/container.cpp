#include "fatbin/detail/container.h"

#include "fatbin/detail/codec.h"

namespace lagline::fatbin::detail {
namespace {

/// Longer than any address space, and short enough to add to without overflow.
constexpr uint64_t kImpossibleLength = uint64_t{1} << 60;

Kind kind_of(const ImageHeader& header) {
  switch (header.kind) {
    case ImageHeader::kPtx:
      return Kind::kPtx;
    case ImageHeader::kElf:
      return Kind::kElf;
    case ImageHeader::kLto:
      return Kind::kLto;
    default:
      return Kind::kUnknown;
  }
}

Compression compression_of(const ImageHeader& header) {
  if (header.obfuscation_key != 0 && header.kind != ImageHeader::kLto) return Compression::kUnknown;
  switch (header.flags & ImageHeader::kCompressionMask) {
    case 0:
      return header.compressed_bytes == 0 ? Compression::kNone : Compression::kUnknown;
    case ImageHeader::kLz4:
      return Compression::kLz4;
    case ImageHeader::kZstd:
      return Compression::kZstd;
    default:
      return Compression::kUnknown;
  }
}

Arch arch_of(const ImageHeader& header) {
  if (header.flags & ImageHeader::kSpecificTarget) return {header.sm, Arch::Variant::kSpecific};
  if (header.flags & ImageHeader::kFamilyTarget) return {header.sm, Arch::Variant::kFamily};
  return {header.sm};
}

Image describe_image(const ImageHeader& header, Region head, Region payload) {
  Image image{kind_of(header), arch_of(header), compression_of(header),
              head.offset,     payload.size(),  payload.bytes};
  if (header.identifier_bytes != 0) {
    const char* what = "an image's identifier";
    image.identifier =
        head.slice(header.identifier_offset, header.identifier_bytes, what).text(0, what);
  }
  if (image.compression == Compression::kLz4 || image.compression == Compression::kZstd) {
    image.stored = payload.slice(0, header.compressed_bytes, "a compressed image").bytes;
    image.bytes = header.unpacked_bytes;
    check_unpacked_size(image);
  }
  return image;
}

}  // namespace

Region leading_container(Region region) {
  const auto header = region.read<ContainerHeader>(0, "a container's header");
  if (!region.bytes.starts_with(kContainerMagic)) {
    throw Damage(region.offset, "a fatbin container should start here, but does not");
  }
  if (header.header_bytes < sizeof header) {
    throw Damage(region.offset, "a container's header is too short");
  }
  const uint64_t length = header.images_bytes < kImpossibleLength
                              ? header.header_bytes + header.images_bytes
                              : header.images_bytes;
  return region.slice(0, length, "a container");
}

void read_images(Region container, std::vector<Image>& images) {
  uint64_t at = container.read<ContainerHeader>(0, "a container's header").header_bytes;
  while (at < container.size()) {
    const auto header = container.read<ImageHeader>(at, "an image's header");
    if (header.header_bytes < sizeof header) {
      throw Damage(container.offset + at, "an image's header is too short");
    }
    const Region head = container.slice(at, header.header_bytes, "an image's header");
    if (!container.holds(at + head.size(), header.padded_bytes)) {
      throw Damage(head.offset, "an image needs " + std::to_string(header.padded_bytes) +
                                    " bytes, which its container does not have");
    }
    const Region payload = container.slice(at + head.size(), header.padded_bytes, "an image");
    images.push_back(describe_image(header, head, payload));
    at += head.size() + payload.size();
  }
}

std::string_view container_in_memory(const void* address) {
  const auto* start = static_cast<const char*>(address);
  if (start == nullptr || std::string_view(start, 4) != kContainerMagic) return {};
  const auto header = load<ContainerHeader>(start);
  if (header.images_bytes >= kImpossibleLength) return {};
  return {start, header.header_bytes + header.images_bytes};
}

}  // namespace lagline::fatbin::detail
