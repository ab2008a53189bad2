#include "fatbin/detail/codec.h"

#include <lz4.h>
#include <zstd.h>

#include <algorithm>
#include <new>

#include "fatbin/detail/region.h"

namespace lagline::fatbin::detail {
namespace {

/// LZ4's own limit, just under 2 GiB. The toolkit's largest images are far smaller.
constexpr uint64_t kMaxImageBytes = LZ4_MAX_INPUT_SIZE;
constexpr uint64_t kMaxLz4Ratio = 255;
/// A block of 128 KiB takes at least 4 bytes.
constexpr uint64_t kMaxZstdRatio = 32768;

using ZstdContext = std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)>;

/// These two fill `out` with the image's first `size` bytes and return how many there were.
uint64_t decode_lz4(const Image& image, char* out, uint64_t size) {
  const int stored = static_cast<int>(image.stored.size());
  const int wanted = static_cast<int>(size);
  const int result =
      size == image.bytes
          ? LZ4_decompress_safe(image.stored.data(), out, stored, wanted)
          : LZ4_decompress_safe_partial(image.stored.data(), out, stored, wanted, wanted);
  if (result < 0) throw Damage(image.offset, "its LZ4 data is damaged");
  return result;
}

uint64_t decode_zstd(const Image& image, char* out, uint64_t size) {
  const ZstdContext context(ZSTD_createDCtx(), ZSTD_freeDCtx);
  if (!context) throw std::bad_alloc();
  const auto checked = [&](size_t result) {
    if (!ZSTD_isError(result)) return result;
    throw Damage(image.offset,
                 std::string("its zstd data is damaged (") + ZSTD_getErrorName(result) + ")");
  };
  ZSTD_inBuffer input{image.stored.data(), image.stored.size(), 0};
  if (size == image.bytes) {
    return checked(ZSTD_decompressDCtx(context.get(), out, size, input.src, input.size));
  }
  ZSTD_outBuffer output{out, size, 0};
  checked(ZSTD_decompressStream(context.get(), &output, &input));
  return output.pos;
}

}  // namespace

void check_unpacked_size(const Image& image) {
  const uint64_t ratio = image.compression == Compression::kLz4 ? kMaxLz4Ratio : kMaxZstdRatio;
  if (std::max<uint64_t>(image.bytes, image.stored.size()) <= kMaxImageBytes &&
      image.bytes <= image.stored.size() * ratio) {
    return;
  }
  throw Damage(image.offset, "an image of " + std::to_string(image.stored.size()) +
                                 " bytes claims to unpack to " + std::to_string(image.bytes));
}

Code decode(const Image& image) { return decode_head(image, image.bytes); }

Code decode_head(const Image& image, uint64_t bytes) {
  if (!is_readable(image)) {
    throw Damage(image.offset, "only ELF and PTX, raw or in LZ4 or zstd, can be unpacked");
  }
  if (image.compression == Compression::kNone) return {image.stored.substr(0, bytes), nullptr};

  const uint64_t size = std::min(bytes, image.bytes);
  // Not zeroed, so that a false size costs no memory beyond what really unpacks.
  const std::shared_ptr<char[]> buffer(new (std::nothrow) char[size]);
  if (!buffer) throw Damage(image.offset, "no memory for its " + std::to_string(size) + " bytes");
  const uint64_t decoded = image.compression == Compression::kLz4
                               ? decode_lz4(image, buffer.get(), size)
                               : decode_zstd(image, buffer.get(), size);
  if (decoded != size) {
    throw Damage(image.offset, "it unpacks to " + std::to_string(decoded) + " bytes, not " +
                                   std::to_string(image.bytes));
  }
  return {{buffer.get(), size}, buffer};
}

}  // namespace lagline::fatbin::detail
