// Writes blocks from outside the recorded process: names, endings, and simulated runs.
#pragma once

#include <filesystem>
#include <map>
#include <vector>

#include "format/block.h"
#include "format/encoder.h"
#include "format/trace.h"

namespace lagline::format {

/// Times are given in nanoseconds. A process's file has a name that ends in kProcessSuffix.
class FileWriter {
 public:
  template <class Record>
  void add(Stream stream, const Record& record) {
    uint8_t buffer[kMaxRecordBytes + 4];
    Encoder encoder(buffer, sizeof buffer);
    encoder.add(record);
    add_bytes(stream, {encoder.data(), encoder.size()});
  }

  void add_event(uint32_t thread, const Event& event);

  /// Packs what was added into blocks, as a recorder does once a second, noting `now_ns` as the
  /// time of writing.
  void flush(int64_t now_ns);

  /// The blocks so far, with what is not yet flushed as additions outside the streams' order.
  std::vector<uint8_t> take_blocks();
  /// Appends take_blocks() to the file, which is made if need be. Throws std::system_error.
  void append_to(const std::filesystem::path& path);

 private:
  void add_bytes(Stream stream, std::span<const uint8_t> bytes);
  void pack(uint16_t stream, BlockPacker::Parts parts, uint32_t length, int64_t now_ns);
  void pack_records(Stream stream, bool in_order, int64_t now_ns);
  void pack_traces(int64_t now_ns);

  /// By stream, in pieces that fit a block.
  std::vector<std::vector<uint8_t>> records_[2];
  std::map<uint32_t, std::vector<TraceEntry>> traces_;
  std::map<uint16_t, uint64_t> positions_;
  std::vector<uint8_t> blocks_;
};

/// Appends with one write, so that writers do not interleave. Throws std::system_error.
void append_to_file(const std::filesystem::path& path, std::span<const uint8_t> bytes,
                    bool may_create = true);

/// For a status as from waitpid.
Exit exit_now(int status);
/// Does nothing if the disk takes no more, of which the process has told already.
void append_exit(const std::filesystem::path& file, const Exit& exit);

}  // namespace lagline::format
