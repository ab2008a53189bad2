// What the trace's encoder and decoder both predict, so that only surprises are stored. Programs
// repeat themselves: the next cell, its sizes and its peers are mostly those of the last round.
#pragma once

#include <cstring>

#include "format/hash.h"
#include "format/trace.h"

namespace lagline::format {

inline constexpr uint32_t kMaxTraceBlockEntries = 16384;

/// A duration's lowest seven bits are noise and the rest is not, so they compress apart.
enum TraceColumn { kSteps, kGapLow, kGapHigh, kCallLow, kCallHigh, kSizes, kEnvelopes, kColumns };

/// In kSteps. Any other value is a cell's id plus one.
inline constexpr uint64_t kExpectedCell = 0;
inline constexpr uint64_t kTransferMark = 1;

/// Starts afresh in every block, so that each can be read alone. Times are in the block's unit.
struct TraceModel {
  struct OfCell {
    uint32_t successor;
    int64_t gap;
    int64_t call;
    uint64_t bytes;
  };
  struct OfTransfer {
    TransferKind kind;
    int32_t peer;
    uint32_t group;
    uint32_t context;
    int32_t tag;
    uint64_t bytes;
  };
  /// A transfer was posted by the event that completes it (0), by one of the last few, or at a time
  /// that is spelled out.
  static constexpr uint32_t kRecentEvents = 64;
  static constexpr uint32_t kPostedAtTime = kRecentEvents + 1;

  OfCell cells[2048];
  OfTransfer transfers[1024];
  uint32_t sequences[1024];
  int64_t recent_begins[kRecentEvents];
  uint32_t events;
  uint32_t last_cell;
  int64_t last_end;
  /// Since the last event.
  uint32_t transfer_count;
  uint64_t transfer_bytes;

  /// The cells are most of the model, so those beyond the highest one in use are left alone.
  void reset(uint32_t highest_cell = UINT32_MAX) {
    std::memset(
        cells, 0,
        highest_cell < std::size(cells) ? (highest_cell + 1) * sizeof(OfCell) : sizeof cells);
    std::memset(reinterpret_cast<char*>(this) + sizeof cells, 0, sizeof *this - sizeof cells);
  }

  OfCell& of_cell(uint32_t cell) { return cells[cell % std::size(cells)]; }
  size_t index_of_next_transfer() const { return mix(last_cell << 8, transfer_count) >> 54; }
  OfTransfer& of_next_transfer() { return transfers[index_of_next_transfer()]; }
  uint32_t& sequence_of(const OfTransfer& transfer) {
    const uint64_t channel = mix(mix(transfer.context, transfer.peer), transfer.tag);
    return sequences[mix(channel, static_cast<uint64_t>(transfer.kind)) >> 54];
  }
  int64_t begin_of_recent(uint32_t back) const {
    return recent_begins[(events - back) % kRecentEvents];
  }

  void learn_transfer(uint64_t bytes) {
    ++transfer_count;
    transfer_bytes += bytes;
  }

  void learn_event(uint32_t cell, int64_t begin, int64_t end, uint64_t bytes) {
    of_cell(last_cell).successor = cell;
    OfCell& known = of_cell(cell);
    known.gap = wrapping_difference(begin, last_end);
    known.call = wrapping_difference(end, begin);
    known.bytes = bytes;
    recent_begins[events++ % kRecentEvents] = begin;
    last_cell = cell;
    last_end = end;
    transfer_count = 0;
    transfer_bytes = 0;
  }

  static int64_t wrapping_difference(uint64_t a, uint64_t b) { return static_cast<int64_t>(a - b); }
};

}  // namespace lagline::format
