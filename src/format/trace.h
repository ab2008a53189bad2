// The second tier: every step and transfer of a thread, kept with --trace.
#pragma once

#include <span>

#include "format/timeline_records.h"

namespace lagline::format {

/// One step, as read. Its gap runs from the end of the thread's previous event to `begin`.
struct Event {
  uint32_t cell = 0;
  Time begin = 0;
  Time end = 0;
  uint64_t bytes = 0;
  /// 1, except that empty polls in a tight loop share an event.
  uint32_t count = 1;
  /// What the call completed. Valid until the next event is read.
  std::span<const Envelope> transfers;
};

/// An event or a transfer, as the recorder stores it. Transfers come before their event.
struct TraceEntry {
  /// The event's cell; 0 for a transfer.
  uint32_t cell = 0;
  uint32_t count = 0;
  union {
    struct {
      Time begin;
      Time end;
      uint64_t bytes;
    } step;
    Envelope envelope = {};
  };
};
static_assert(sizeof(TraceEntry) == 48);

}  // namespace lagline::format
