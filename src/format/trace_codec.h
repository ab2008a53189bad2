// Trace entries to the columns of a block.
#pragma once

#include <span>

#include "format/trace_model.h"

namespace lagline::format {

/// Large, and usable straight from zeroed memory. Only the pages that a block needs get touched.
class TraceEncoder {
 public:
  using Parts = std::span<const std::span<const uint8_t>>;

  /// Takes at most kMaxTraceBlockEntries, and keeps times as multiples of `unit`. The result, a
  /// block's content, is valid until the next call.
  Parts encode(std::span<const TraceEntry> entries, uint64_t unit);

 private:
  /// No entry adds more to a column.
  static constexpr size_t kMaxEntryBytes = 56;

  void put(TraceColumn column, uint64_t value);
  void put_duration(TraceColumn low, int64_t surprise);
  void put_event(const TraceEntry& entry);
  void put_transfer(const Envelope& envelope, const TraceEntry* completing_event);

  TraceModel model_;
  int64_t unit_;
  uint8_t* ends_[kColumns];
  uint8_t heading_[(kColumns + 1) * 10];
  std::span<const uint8_t> parts_[kColumns + 1];
  uint8_t columns_[kColumns][kMaxTraceBlockEntries * kMaxEntryBytes];
};

}  // namespace lagline::format
