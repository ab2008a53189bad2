// Reads the columns of a trace block, an event at a time.
#pragma once

#include <array>
#include <vector>

#include "format/decoder.h"
#include "format/trace_model.h"

namespace lagline::format {

/// Large. Times are in ticks.
class TraceDecoder {
 public:
  /// Begins a block of `count` entries. Its content must stay until they have been read.
  void start(Bytes content, uint32_t count);

  /// Adds the next event's transfers to `transfers`, and sets all else of `event`. False if the
  /// block ends first; then the transfers belong to an event of the next.
  bool next(Event& event, std::vector<Envelope>& transfers);

 private:
  static uint64_t get_signed(ByteReader& in) { return unzigzag(in.varint()); }
  uint64_t get_duration(TraceColumn low);
  void get_event(uint32_t cell, Event& event);
  /// True if it was posted by the event that completes it.
  bool get_transfer(Envelope& envelope);

  uint32_t left_ = 0;
  uint64_t unit_ = 0;
  ByteReader columns_[kColumns];
  std::vector<size_t> posted_by_event_;
  TraceModel model_;
  /// For each of the model's transfers: where its channel's sequence number is.
  std::array<uint16_t, std::extent_v<decltype(TraceModel::transfers)>> sequence_indices_;
};

}  // namespace lagline::format
