// Turns what a live mapping holds into blocks: once a second in the recorder, and once more in a
// salvage.
#pragma once

#include "format/encoder.h"
#include "format/live.h"
#include "format/trace_codec.h"

namespace lagline::format {

/// Gathers blocks and hands them on in few, large pieces. Large; only what it uses gets touched.
class Drain {
 public:
  /// Takes whole blocks. Returns false if they could not be kept.
  using Sink = bool (*)(void* context, std::span<const uint8_t> blocks);

  /// `workspace` holds BlockPacker::workspace_bytes().
  Drain(void* workspace, Sink sink, void* context);

  /// The reading that the next blocks carry.
  void set_time(ClockReading now) { now_ = now; }

  /// A catalog record that stands outside the queue's order, and after what was added before it.
  template <class Record>
  void add(const Record& record) {
    if (loose_.add(record)) return;
    close_block();
    loose_.add(record);
  }
  /// The size of such records so far, before compression.
  uint64_t added_bytes() const { return packed_loose_bytes_ + loose_.size(); }

  /// Each takes the positions `from` up to `to`.
  void add_queue(const Live& live, Stream stream, uint64_t from, uint64_t to);
  void add_trace(const Live& live, uint32_t thread, const TraceEntry* ring, uint64_t from,
                 uint64_t to);
  void add_thread_state(const Live& live, uint32_t thread, Time now);

  void close_block();
  /// Hands on all that was added. Returns false once the sink has failed.
  bool flush();

 private:
  void pack(uint16_t stream, uint64_t position, uint32_t length, BlockPacker::Parts parts);
  void hand_on();

  BlockPacker packer_;
  Sink sink_;
  void* context_;
  bool failed_ = false;
  ClockReading now_;
  Encoder loose_;
  uint64_t packed_loose_bytes_ = 0;
  size_t out_size_ = 0;
  uint8_t loose_bytes_[64 << 10];
  uint8_t out_[kMaxBlockBytes + (256 << 10)];
  TraceEncoder trace_encoder_;
};

}  // namespace lagline::format
