#include "format/file_writer.h"

#include <fcntl.h>
#include <sys/wait.h>

#include <memory>
#include <system_error>
#include <utility>

#include "format/clocks.h"
#include "format/layout.h"
#include "format/system_files.h"
#include "format/trace_codec.h"

namespace lagline::format {

void FileWriter::add_bytes(Stream stream, std::span<const uint8_t> bytes) {
  std::vector<std::vector<uint8_t>>& pieces = records_[static_cast<int>(stream)];
  if (pieces.empty() || pieces.back().size() + bytes.size() > kMaxBlockBytes) pieces.emplace_back();
  pieces.back().insert(pieces.back().end(), bytes.begin(), bytes.end());
}

void FileWriter::add_event(uint32_t thread, const Event& event) {
  std::vector<TraceEntry>& trace = traces_[thread];
  for (const Envelope& envelope : event.transfers) trace.emplace_back().envelope = envelope;
  TraceEntry& entry = trace.emplace_back();
  entry.cell = event.cell;
  entry.count = event.count;
  entry.step = {event.begin, event.end, event.bytes};
}

void FileWriter::pack(uint16_t stream, BlockPacker::Parts parts, uint32_t length, int64_t now_ns) {
  thread_local std::vector<uint8_t> workspace(BlockPacker::workspace_bytes());
  thread_local std::vector<uint8_t> out(2 * kMaxBlockBytes);
  const BlockHeader header{.stream = stream,
                           .position = length > 0 ? positions_[stream] : 0,
                           .length = length,
                           .written = {now_ns, now_ns}};
  const size_t size = BlockPacker(workspace.data()).pack(header, parts, out);
  if (size == 0) throw std::runtime_error("cannot compress a block");
  blocks_.insert(blocks_.end(), out.begin(), out.begin() + size);
  positions_[stream] += length;
}

void FileWriter::pack_records(Stream stream, bool in_order, int64_t now_ns) {
  for (const std::vector<uint8_t>& piece : records_[static_cast<int>(stream)]) {
    const std::span<const uint8_t> parts[] = {piece};
    pack(static_cast<uint16_t>(stream), parts, in_order ? piece.size() : 0, now_ns);
  }
  records_[static_cast<int>(stream)].clear();
}

void FileWriter::pack_traces(int64_t now_ns) {
  for (const auto& [thread, entries] : traces_) {
    thread_local const std::unique_ptr<TraceEncoder> encoder(new TraceEncoder);
    for (size_t done = 0; done < entries.size(); done += kMaxTraceBlockEntries) {
      const size_t count = std::min<size_t>(entries.size() - done, kMaxTraceBlockEntries);
      pack(static_cast<uint16_t>(Stream::first_trace) + thread,
           encoder->encode({entries.data() + done, count}, 1), count, now_ns);
    }
  }
  traces_.clear();
}

void FileWriter::flush(int64_t now_ns) {
  // The catalog comes last, so that a file with its End record is whole, except in the first
  // flush, where it holds the record that a file must begin with.
  if (positions_.empty()) pack_records(Stream::catalog, true, now_ns);
  pack_traces(now_ns);
  pack_records(Stream::timeline, true, now_ns);
  pack_records(Stream::catalog, true, now_ns);
}

std::vector<uint8_t> FileWriter::take_blocks() {
  pack_traces(0);
  pack_records(Stream::timeline, false, 0);
  pack_records(Stream::catalog, false, 0);
  return std::exchange(blocks_, {});
}

void FileWriter::append_to(const std::filesystem::path& path) {
  append_to_file(path, take_blocks());
}

Exit exit_now(int status) {
  const int64_t now_ns = clock_ns(CLOCK_REALTIME);
  return WIFSIGNALED(status) ? Exit{now_ns, Ending::signal, WTERMSIG(status)}
                             : Exit{now_ns, Ending::exit, WEXITSTATUS(status)};
}

void append_exit(const std::filesystem::path& file, const Exit& exit) try {
  FileWriter writer;
  writer.add(Stream::catalog, exit);
  append_to_file(file, writer.take_blocks(), file.filename() == kCommandFile);
} catch (const std::system_error&) {
}

void append_to_file(const std::filesystem::path& path, std::span<const uint8_t> bytes,
                    bool may_create) {
  const int file = open_file(
      path.c_str(), (may_create ? O_CREAT : 0) | O_WRONLY | O_APPEND | O_NOFOLLOW | O_NONBLOCK);
  const int error = file < 0 ? errno : write_all(file, bytes.data(), bytes.size());
  close_file(file);
  if (error != 0) {
    throw std::system_error(error, std::generic_category(), "cannot write " + path.string());
  }
}

}  // namespace lagline::format
