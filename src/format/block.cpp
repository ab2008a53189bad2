#include "format/block.h"

#define ZSTD_STATIC_LINKING_ONLY
#include <zstd.h>

#include <bit>
#include <cstring>

#include "format/hash.h"

namespace lagline::format {
namespace {

static_assert(std::endian::native == std::endian::little);

/// Small tables: every rank pays for them in memory.
constexpr ZSTD_compressionParameters kCompression = {.windowLog = 16,
                                                     .chainLog = 12,
                                                     .hashLog = 13,
                                                     .searchLog = 1,
                                                     .minMatch = 6,
                                                     .targetLength = 0,
                                                     .strategy = ZSTD_dfast};

}  // namespace

uint32_t header_checksum(BlockHeader header) {
  header.checksum = 0;
  return crc32({reinterpret_cast<const char*>(&header), sizeof header});
}

size_t BlockPacker::workspace_bytes() {
  return ZSTD_estimateCStreamSize_usingCParams(kCompression) + (64 << 10);
}

BlockPacker::BlockPacker(void* workspace)
    : context_(ZSTD_initStaticCCtx(workspace, workspace_bytes())) {
  if (context_ == nullptr) return;
  ZSTD_CCtx_setParameter(context_, ZSTD_c_windowLog, kCompression.windowLog);
  ZSTD_CCtx_setParameter(context_, ZSTD_c_chainLog, kCompression.chainLog);
  ZSTD_CCtx_setParameter(context_, ZSTD_c_hashLog, kCompression.hashLog);
  ZSTD_CCtx_setParameter(context_, ZSTD_c_searchLog, kCompression.searchLog);
  ZSTD_CCtx_setParameter(context_, ZSTD_c_minMatch, kCompression.minMatch);
  ZSTD_CCtx_setParameter(context_, ZSTD_c_strategy, kCompression.strategy);
  ZSTD_CCtx_setParameter(context_, ZSTD_c_checksumFlag, 1);
}

size_t BlockPacker::pack(BlockHeader header, Parts parts, std::span<uint8_t> out) {
  if (context_ == nullptr || out.size() < sizeof header) return 0;
  ZSTD_CCtx_reset(context_, ZSTD_reset_session_only);
  ZSTD_outBuffer packed{out.data() + sizeof header, out.size() - sizeof header, 0};
  header.raw_bytes = 0;
  for (const std::span<const uint8_t>& part : parts) {
    ZSTD_inBuffer raw{part.data(), part.size(), 0};
    const ZSTD_EndDirective mode = &part == &parts.back() ? ZSTD_e_end : ZSTD_e_flush;
    if (ZSTD_compressStream2(context_, &packed, &raw, mode) != 0 || raw.pos != raw.size) return 0;
    header.raw_bytes += part.size();
  }
  header.packed_bytes = packed.pos;
  header.checksum = header_checksum(header);
  std::memcpy(out.data(), &header, sizeof header);
  return sizeof header + packed.pos;
}

}  // namespace lagline::format
