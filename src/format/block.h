// A file is a sequence of blocks, each a header and one zstd frame with its own checksum. Blocks
// are only ever appended, so any prefix of a file is readable, and a reader finds the next block
// after damage by looking for a header.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>

#include "format/records.h"

struct ZSTD_CCtx_s;

namespace lagline::format {

inline constexpr uint32_t kBlockMagic = 0x4247414C;  // "LAGB"
inline constexpr size_t kMaxBlockBytes = 2 << 20;

/// The recording clock and the monotonic clock, read together.
struct ClockReading {
  int64_t ticks = 0;
  int64_t monotonic_ns = 0;
};

/// Little-endian. The size and the places of magic, version and checksum hold in every version.
struct BlockHeader {
  uint32_t magic = kBlockMagic;
  uint16_t version = kVersion;
  /// A `Stream`; thread N's trace is first_trace + N.
  uint16_t stream = 0;
  uint32_t packed_bytes = 0;
  uint32_t raw_bytes = 0;
  /// The part of its stream that the block holds, in bytes or, for a trace, entries. A block of
  /// length 0 stands outside the stream's order: it holds what a salvage or a parent added.
  uint64_t position = 0;
  uint32_t length = 0;
  /// Of the other fields.
  uint32_t checksum = 0;
  /// When the block was written. Zero if it was not written by the process itself.
  ClockReading written;
};
static_assert(sizeof(BlockHeader) == 48);

uint32_t header_checksum(BlockHeader header);

/// Compresses blocks in memory that it is given.
class BlockPacker {
 public:
  using Parts = std::span<const std::span<const uint8_t>>;

  static size_t workspace_bytes();
  explicit BlockPacker(void* workspace);

  /// Writes the header and the concatenated parts to `out`; each part gets its own entropy code.
  /// Fills in the sizes and the checksum. Returns the block's size, or 0 if it does not fit.
  size_t pack(BlockHeader header, Parts parts, std::span<uint8_t> out);

 private:
  ZSTD_CCtx_s* context_;
};

}  // namespace lagline::format
