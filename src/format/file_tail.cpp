#include "format/file_tail.h"

#include <cstring>

#include "format/hash.h"
#include "format/mapped_file.h"

namespace lagline::format {
namespace {

bool is_of_stream(const BlockHeader& header, Stream stream) {
  return header.stream == static_cast<uint16_t>(stream);
}

/// The copy stands outside its stream's order, so that the blocks left out are no damage.
void copy_block(Bytes file, size_t offset, BlockHeader header, std::vector<uint8_t>& to) {
  if (offset + sizeof header + header.packed_bytes > file.size()) return;
  header.length = 0;
  header.checksum = header_checksum(header);
  const Bytes packed = file.subspan(offset + sizeof header, header.packed_bytes);
  const auto* head = reinterpret_cast<const uint8_t*>(&header);
  to.insert(to.end(), head, head + sizeof header);
  to.insert(to.end(), packed.begin(), packed.end());
}

void read_catalog_block(Bytes file, size_t offset, const BlockHeader& header,
                        const RecordVisitor& visit) {
  std::vector<uint8_t> block;
  copy_block(file, offset, header, block);
  ProcessFile(std::move(block)).read(Stream::catalog, visit);
}

}  // namespace

void FileTail::catch_up() {
  if (std::filesystem::file_size(path_) == seen_bytes_) return;
  const MappedFile file(path_);
  const Bytes bytes = file.bytes();
  while (seen_bytes_ + sizeof(BlockHeader) <= bytes.size()) {
    BlockHeader header;
    std::memcpy(&header, bytes.data() + seen_bytes_, sizeof header);
    if (header.magic != kBlockMagic || header.checksum != header_checksum(header)) {
      ++seen_bytes_;
      continue;
    }
    const size_t end = seen_bytes_ + sizeof header + header.packed_bytes;
    if (end > bytes.size()) return;
    if (!unix_offset_ns_ && is_of_stream(header, Stream::catalog)) {
      first_written_ = header.written;
      read_catalog_block(bytes, seen_bytes_, header, [&](const RawRecord& record) {
        const std::optional<Process> process = record.as<Process>();
        if (!process) return;
        host_ = process->host;
        unix_offset_ns_ = process->unix_offset_ns;
      });
    }
    if (unix_offset_ns_ && header.written.monotonic_ns > 0) {
      // Unsigned, so that a forged offset wraps.
      last_write_unix_ns_ = uint64_t{0} + header.written.monotonic_ns + *unix_offset_ns_;
    }
    if (is_of_stream(header, Stream::catalog) || is_of_stream(header, Stream::timeline)) {
      recent_.push_back({seen_bytes_, header, last_write_unix_ns_});
    }
    seen_bytes_ = end;
  }
}

void FileTail::forget_before(int64_t unix_ns) {
  // The last write stays, since it tells when a process was last alive.
  unix_ns = std::min(unix_ns, last_write_unix_ns_);
  if (recent_.empty() || recent_.front().written_unix_ns >= unix_ns) return;
  const MappedFile file(path_);
  for (; !recent_.empty() && recent_.front().written_unix_ns < unix_ns; recent_.pop_front()) {
    if (!is_of_stream(recent_.front().header, Stream::catalog)) continue;
    read_catalog_block(file.bytes(), recent_.front().offset, recent_.front().header,
                       [this](const RawRecord& record) { keep_latest(record); });
  }
  pack_kept();
}

/// A record's first field is the id of what it defines or sums. Only a group takes several records.
void FileTail::keep_latest(const RawRecord& record) {
  const Bytes body = record.body();
  const uint64_t subject =
      record.type() == RecordType::group_range
          ? hash_text({reinterpret_cast<const char*>(body.data()), body.size()})
          : ByteReader(body).varint();
  kept_[{record.type(), subject}].assign(body.begin(), body.end());
}

void FileTail::pack_kept() {
  constexpr size_t kRawBytesPerBlock = 256 << 10;
  thread_local std::vector<uint64_t> workspace(BlockPacker::workspace_bytes() / 8 + 1);
  BlockPacker packer(workspace.data());
  kept_blocks_.clear();
  for (auto next = kept_.begin(); next != kept_.end();) {
    std::vector<uint8_t> raw;
    for (; next != kept_.end() && raw.size() < kRawBytesPerBlock; ++next) {
      raw.push_back(static_cast<uint8_t>(next->first.first));
      write_varint(next->second.size(), [&raw](uint8_t byte) { raw.push_back(byte); });
      raw.insert(raw.end(), next->second.begin(), next->second.end());
    }
    const Bytes parts[] = {raw};
    std::vector<uint8_t> block(2 * raw.size() + 1024);
    block.resize(packer.pack({.written = first_written_}, parts, block));
    kept_blocks_.insert(kept_blocks_.end(), block.begin(), block.end());
  }
}

ProcessFile FileTail::open(bool with_timeline) const {
  const MappedFile file(path_);
  std::vector<uint8_t> blocks = kept_blocks_;
  for (const Extent& extent : recent_) {
    if (with_timeline || is_of_stream(extent.header, Stream::catalog)) {
      copy_block(file.bytes(), extent.offset, extent.header, blocks);
    }
  }
  return ProcessFile(std::move(blocks));
}

}  // namespace lagline::format
