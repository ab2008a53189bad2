// Reads the columns of a trace block, an event at a time. The inner loop of every reader of traces,
// and so defined here. Sums are unsigned, so that forged values wrap instead of overflowing.
#pragma once

#include <array>
#include <vector>

#include "format/decoder.h"
#include "format/trace_model.h"

namespace lagline::format {

/// Large. Times are in ticks.
class TraceDecoder {
 public:
  /// Stands for the beginning of the event that completes the transfer.
  static constexpr Time kPostedByEvent = INT64_MIN;

  /// Begins a block of `count` entries. Its content must stay until they have been read. Transfers
  /// at the end of the last block belong to this one's first event, if it `follows` with no hole.
  void start(Bytes content, uint32_t count, bool follows);

  /// Sets all of `event` but its transfers, which stay in `transfers` until the next call. False if
  /// the block ends first.
  bool next(Event& event, std::span<Envelope>& transfers) {
    while (left_ > 0) {
      --left_;
      const uint64_t step = columns_[kSteps].varint();
      if (step == kTransferMark) {
        if (next_transfer_ == transfers_.end()) [[unlikely]]
          make_room();
        get_transfer(*next_transfer_++);
        continue;
      }
      get_event(step == kExpectedCell ? model_.of_cell(model_.last_cell).successor : step - 1,
                event);
      // No event has cell 0, unless it is forged.
      if (event.cell == 0) [[unlikely]]
        continue;
      transfers = {transfers_.begin(), next_transfer_};
      next_transfer_ = transfers_.begin();
      return true;
    }
    return false;
  }

 private:
  static uint64_t get_signed(ByteReader& in) { return unzigzag(in.varint()); }

  /// Whether there is a high part, and how long it is, cannot be predicted. So up to two bytes of
  /// it are read without a branch.
  uint64_t get_duration(TraceColumn low) {
    const uint64_t first = columns_[low].byte();
    ByteReader& rest = columns_[low + 1];
    const uint64_t more = first >> 7;
    const uint64_t pair = rest.peek_pair() & -more;
    if ((pair & 0x8080) == 0x8080 || rest.left() < 2) [[unlikely]] {
      return unzigzag((more != 0 ? rest.varint() : 0) << 7 | (first & 0x7F));
    }
    const uint64_t longer = pair >> 7 & 1;
    rest.skip(more + longer);
    return unzigzag((pair >> 8 & -longer) << 14 | (pair & 0x7F) << 7 | (first & 0x7F));
  }

  void get_event(uint32_t cell, Event& event) {
    const TraceModel::OfCell& known = model_.of_cell(cell);
    const uint64_t begin = get_duration(kGapLow) + known.gap + model_.last_end;
    const uint64_t end = get_duration(kCallLow) + known.call + begin;
    const uint64_t own = columns_[kSizes].varint();
    event.cell = cell;
    event.begin = static_cast<Time>(begin * unit_);
    event.end = static_cast<Time>(end * unit_);
    event.bytes =
        (own & 1) != 0 ? get_signed(columns_[kSizes]) + known.bytes : model_.transfer_bytes;
    event.count = (own & 2) != 0 ? columns_[kSizes].varint() : 1;
    model_.learn_event(cell, begin, end, event.bytes);
    cell_bits_ |= cell;
  }

  void get_transfer(Envelope& envelope) {
    ByteReader& in = columns_[kEnvelopes];
    const uint64_t flags = in.varint();
    const uint32_t back = flags >> 1;
    const uint64_t posted = back == TraceModel::kPostedAtTime ? get_signed(in) + model_.last_end
                                                              : model_.begin_of_recent(back);
    envelope.posted = back == 0 ? kPostedByEvent : static_cast<Time>(posted * unit_);

    const size_t index = model_.index_of_next_transfer();
    if ((flags & 1) != 0) get_channel(index);
    TraceModel::OfTransfer& known = model_.transfers[index];
    envelope.kind = known.kind;
    envelope.peer = known.peer;
    envelope.group = known.group;
    envelope.context = known.context;
    envelope.tag = known.tag;
    uint32_t& sequence = model_.sequences[sequence_indices_[index]];
    // Mostly the size is the same again, and the sequence number the next.
    if (in.left() >= 2 && in.peek_pair() == 0) {
      in.skip(2);
    } else {
      known.bytes += get_signed(in);
      sequence += get_signed(in);
    }
    envelope.bytes = known.bytes;
    envelope.sequence = ++sequence;
    model_.learn_transfer(known.bytes);
  }

  void get_channel(size_t index);
  void make_room();

  uint32_t left_ = 0;
  /// No cell of this block has a higher id.
  uint32_t cell_bits_ = 0;
  uint64_t unit_ = 0;
  ByteReader columns_[kColumns];
  std::vector<Envelope> transfers_;
  std::vector<Envelope>::iterator next_transfer_ = transfers_.begin();
  TraceModel model_ = {};
  /// For each of the model's transfers: where its channel's sequence number is.
  std::array<uint16_t, std::extent_v<decltype(TraceModel::transfers)>> sequence_indices_;
};

}  // namespace lagline::format
