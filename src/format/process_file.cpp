#include "format/process_file.h"

#include <fmt/format.h>
#include <zstd.h>

#include <cstring>

#include "format/live.h"
#include "format/mapped_file.h"

namespace lagline::format {
namespace {

constexpr auto kFirstTraceStream = static_cast<uint16_t>(Stream::first_trace);

std::optional<BlockHeader> header_at(Bytes bytes, size_t offset) {
  BlockHeader header;
  if (bytes.size() - offset < sizeof header) return std::nullopt;
  std::memcpy(&header, bytes.data() + offset, sizeof header);
  if (header.magic != kBlockMagic || header.checksum != header_checksum(header)) {
    return std::nullopt;
  }
  return header;
}

/// The first header at or after `offset`, else the end.
size_t find_header(Bytes bytes, size_t offset) {
  while (offset < bytes.size() && !header_at(bytes, offset)) {
    const void* found =
        memmem(bytes.data() + offset + 1, bytes.size() - offset - 1, &kBlockMagic, 4);
    offset = found != nullptr ? static_cast<const uint8_t*>(found) - bytes.data() : bytes.size();
  }
  return offset;
}

}  // namespace

ProcessFile::ProcessFile(const std::filesystem::path& path)
    : ProcessFile(std::make_shared<const MappedFile>(path)) {}

ProcessFile::ProcessFile(const std::shared_ptr<const MappedFile>& file) {
  index(file, file->bytes());
}

ProcessFile::ProcessFile(std::vector<uint8_t> content) { append(std::move(content)); }

void ProcessFile::append(std::vector<uint8_t> blocks) {
  const auto owner = std::make_shared<std::vector<uint8_t>>(std::move(blocks));
  index(owner, *owner);
}

void ProcessFile::index(std::shared_ptr<const void> owner, Bytes bytes) {
  owners_.push_back(std::move(owner));
  size_bytes_ += bytes.size();
  for (size_t offset = 0; offset < bytes.size();) {
    const std::optional<BlockHeader> header = header_at(bytes, offset);
    if (header && header->version > kVersion) {
      throw std::runtime_error(
          fmt::format("the run has format {}, and this Lagline reads up to {}; use a newer Lagline",
                      header->version, kVersion));
    }
    const size_t packed = offset + sizeof(BlockHeader);
    if (header && header->raw_bytes <= kMaxBlockBytes &&
        header->packed_bytes <= bytes.size() - packed) {
      const Block block{*header, bytes.data() + packed};
      const size_t next = packed + header->packed_bytes;
      // A write that was cut short leaves a header whose length reaches into the following blocks.
      std::vector<uint8_t> raw;
      if (next == bytes.size() || header_at(bytes, next) || unpack(block, raw)) {
        add_block(block);
        offset = next;
        continue;
      }
    }
    ++unreadable_stretches_;
    offset = find_header(bytes, offset + 1);
  }

  std::vector<ClockReading> readings;
  readings.reserve(blocks_.size());
  for (const Block& block : blocks_) readings.push_back(block.header.written);
  timebase_ = Timebase(std::move(readings));
}

void ProcessFile::add_block(const Block& block) {
  const BlockHeader& header = block.header;
  if (header.length > 0) {
    uint64_t& end = stream_ends_[header.stream];
    // Two salvages of one process at once write the same blocks twice.
    if (header.position < end) return;
    if (header.position > end) ++holes_;
    end = header.position + header.length;
  }
  blocks_.push_back(block);
}

bool ProcessFile::unpack(const Block& block, std::vector<uint8_t>& raw) const {
  thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(),
                                                                                  ZSTD_freeDCtx);
  // One flipped bit in the frame's descriptor must not switch its checksum off.
  constexpr uint8_t kHasChecksum = 1 << 2;
  const bool checked = block.header.packed_bytes > 4 && (block.packed[4] & kHasChecksum) != 0;
  raw.resize(block.header.raw_bytes);
  block.damaged =
      !checked || ZSTD_decompressDCtx(context.get(), raw.data(), raw.size(), block.packed,
                                      block.header.packed_bytes) != raw.size();
  return !block.damaged;
}

void ProcessFile::read_block(const Block& block, std::vector<uint8_t>& raw,
                             const RecordVisitor& visit) const {
  if (!unpack(block, raw)) return;
  for (ByteReader in(raw); in.left() > 0;) {
    const auto type = static_cast<RecordType>(in.byte());
    const uint64_t length = in.varint();
    if (length > in.left()) {
      block.damaged = true;
      return;
    }
    visit(RawRecord(type, in.take(length), timebase_));
  }
}

void ProcessFile::read(Stream stream, const RecordVisitor& visit) const {
  std::vector<uint8_t> raw;
  for (const Block& block : blocks_) {
    if (block.header.stream == static_cast<uint16_t>(stream)) read_block(block, raw, visit);
  }
}

void ProcessFile::read_first_block(const RecordVisitor& visit) const {
  std::vector<uint8_t> raw;
  if (!blocks_.empty() && blocks_[0].header.stream == static_cast<uint16_t>(Stream::catalog)) {
    read_block(blocks_[0], raw, visit);
  }
}

void ProcessFile::keep_catalog_alone() {
  std::erase_if(blocks_, [](const Block& block) {
    return block.header.stream != static_cast<uint16_t>(Stream::catalog);
  });
}

void ProcessFile::verify() const {
  std::vector<uint8_t> raw;
  for (const Block& block : blocks_) {
    if (block.header.stream >= kFirstTraceStream) unpack(block, raw);
  }
}

std::vector<uint32_t> ProcessFile::traced_threads() const {
  std::vector<uint32_t> threads;
  for (const auto& [stream, end] : stream_ends_) {
    if (stream >= kFirstTraceStream && stream < kFirstTraceStream + kMaxThreads) {
      threads.push_back(stream - kFirstTraceStream);
    }
  }
  return threads;
}

void ProcessFile::read_trace(uint32_t thread,
                             const std::function<void(const Event&)>& visit) const {
  TraceReader reader(*this, thread);
  while (const Event* event = reader.next()) visit(*event);
}

uint64_t ProcessFile::damaged_blocks() const {
  // An unreadable stretch usually leaves a hole in a stream too.
  return std::max(unreadable_stretches_, holes_) +
         std::count_if(blocks_.begin(), blocks_.end(), [](const Block& b) { return b.damaged; });
}

int64_t ProcessFile::last_write_ns() const { return timebase_.last_reading_ns(); }

uint64_t ProcessFile::size_bytes() const { return size_bytes_; }

uint64_t ProcessFile::stream_end(uint16_t stream) const {
  const auto found = stream_ends_.find(stream);
  return found != stream_ends_.end() ? found->second : 0;
}

}  // namespace lagline::format
