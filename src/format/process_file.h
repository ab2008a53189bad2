// Reads the file of one process, a block at a time.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "format/block.h"
#include "format/decoder.h"
#include "format/mapped_file.h"
#include "format/trace_decoder.h"

namespace lagline::format {

class TraceReader;
using RecordVisitor = std::function<void(const RawRecord&)>;

/// Damaged blocks are skipped and counted. One object serves one thread at a time.
class ProcessFile {
 public:
  /// Throws std::runtime_error if the file cannot be opened or is of a newer format.
  explicit ProcessFile(const std::filesystem::path& path);
  explicit ProcessFile(const std::shared_ptr<const MappedFile>& file);
  /// A file that is held in memory.
  explicit ProcessFile(std::vector<uint8_t> content);

  /// Reads more blocks, as if they stood at the end of the file.
  void append(std::vector<uint8_t> blocks);

  /// From now on it has only its catalog.
  void keep_catalog_alone();

  /// From now on, each instant is read as `corrected_ns` of what it was. See `Timebase::correct`.
  void correct_clock(const std::function<int64_t(int64_t)>& corrected_ns,
                     std::span<const int64_t> bends_ns = {}) {
    timebase_.correct(corrected_ns, bends_ns);
  }

  /// Visits the records of the catalog or the timeline, in the order of their writing.
  void read(Stream stream, const RecordVisitor& visit) const;
  /// Visits the first few records of the catalog, `Process` among them.
  void read_first_block(const RecordVisitor& visit) const;

  /// The threads that have a trace.
  std::vector<uint32_t> traced_threads() const;
  /// Visits one thread's events in time order. To walk several at once, use TraceReader.
  void read_trace(uint32_t thread, const std::function<void(const Event&)>& visit) const;

  /// Checks the blocks of the trace without decoding them.
  void verify() const;
  /// Damaged or missing blocks found so far. Damage inside a block shows once it has been read.
  uint64_t damaged_blocks() const;
  /// The last moment at which the process wrote, on its monotonic clock.
  int64_t last_write_ns() const;
  uint64_t size_bytes() const;
  /// How far the intact blocks of a stream reach.
  uint64_t stream_end(uint16_t stream) const;

 private:
  friend class TraceReader;
  using RecordVisitor = std::function<void(const RawRecord&)>;

  struct Block {
    BlockHeader header;
    const uint8_t* packed;
    mutable bool damaged = false;
  };

  void index(std::shared_ptr<const void> owner, Bytes bytes);
  void add_block(const Block& block);
  void read_block(const Block& block, std::vector<uint8_t>& raw, const RecordVisitor& visit) const;
  bool unpack(const Block& block, std::vector<uint8_t>& raw) const;

  std::vector<std::shared_ptr<const void>> owners_;
  std::vector<Block> blocks_;
  uint64_t size_bytes_ = 0;
  uint64_t unreadable_stretches_ = 0;
  uint64_t holes_ = 0;
  std::map<uint16_t, uint64_t> stream_ends_;
  Timebase timebase_;
};

/// Pulls the events, and holds only one unpacked block. The file must outlive it. Readers of
/// different traces of a file may work at once.
class TraceReader {
 public:
  TraceReader(const ProcessFile& file, uint32_t thread);

  /// The next event, valid until the next call; null at the end.
  const Event* next();

  /// The same, for inner loops. False at the end.
  [[gnu::always_inline]] bool read(Event& event) {
    std::span<Envelope> transfers;
    while (!decoder_->next(event, transfers)) {
      if (!load_block()) return false;
    }
    event.begin = nanoseconds(event.begin);
    event.end = nanoseconds(event.end);
    for (Envelope& envelope : transfers) {
      envelope.posted = envelope.posted == TraceDecoder::kPostedByEvent
                            ? event.begin
                            : nanoseconds(envelope.posted);
    }
    event.transfers = transfers;
    return true;
  }

 private:
  bool load_block();
  Time nanoseconds(Time instant) {
    return segment_.holds(instant) ? segment_.instant_ns(instant) : enter_segment(instant);
  }
  [[gnu::cold]] Time enter_segment(Time instant);

  const ProcessFile* file_;
  uint16_t stream_;
  size_t next_block_ = 0;
  uint64_t position_ = 0;
  std::vector<uint8_t> block_;
  std::unique_ptr<TraceDecoder> decoder_ = std::make_unique<TraceDecoder>();
  /// The one that held the last instant.
  Timebase::Segment segment_;
  Event event_;
};

}  // namespace lagline::format
