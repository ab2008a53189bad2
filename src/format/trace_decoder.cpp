#include <memory>

#include "format/decoder.h"
#include "format/trace_codec.h"

namespace lagline::format {
namespace {

/// Sums are unsigned, so that forged values wrap instead of overflowing.
class TraceDecoder {
 public:
  TraceDecoder(Bytes content, std::vector<TraceEntry>& out) : out_(out) {
    ByteReader in(content);
    unit_ = in.varint();
    uint64_t sizes[kColumns];
    for (uint64_t& size : sizes) size = in.varint();
    for (int column = 0; column < kColumns; ++column) {
      columns_[column] = ByteReader(in.take(sizes[column]));
    }
    model_.reset();
  }

  void decode_entry() {
    const uint64_t step = columns_[kSteps].varint();
    if (step == kTransferMark) {
      get_transfer();
    } else {
      get_event(step == kExpectedCell ? model_.of_cell(model_.last_cell).successor : step - 1);
    }
  }

 private:
  uint64_t get_signed(TraceColumn column) { return unzigzag(columns_[column].varint()); }

  uint64_t get_duration(TraceColumn low) {
    const uint8_t first = columns_[low].byte();
    const uint64_t high = (first & 0x80) != 0 ? columns_[low + 1].varint() : 0;
    return unzigzag(high << 7 | (first & 0x7F));
  }

  void get_event(uint32_t cell) {
    const TraceModel::OfCell& known = model_.of_cell(cell);
    const uint64_t begin = get_duration(kGapLow) + known.gap + model_.last_end;
    const uint64_t end = get_duration(kCallLow) + known.call + begin;
    const uint64_t own = columns_[kSizes].varint();
    const uint64_t bytes =
        (own & 1) != 0 ? get_signed(kSizes) + known.bytes : model_.transfer_bytes;

    TraceEntry& entry = out_.emplace_back();
    entry.cell = cell;
    entry.count = (own & 2) != 0 ? columns_[kSizes].varint() : 1;
    entry.step = {static_cast<Time>(begin * unit_), static_cast<Time>(end * unit_), bytes};
    for (const size_t index : posted_by_next_event_) out_[index].envelope.posted = entry.step.begin;
    posted_by_next_event_.clear();
    model_.learn_event(cell, begin, end, bytes);
  }

  void get_transfer() {
    ByteReader& in = columns_[kEnvelopes];
    const uint64_t flags = in.varint();
    const uint32_t back = flags >> 1;
    const uint64_t posted = back == TraceModel::kPostedAtTime
                                ? get_signed(kEnvelopes) + model_.last_end
                                : model_.begin_of_recent(back);
    if (back == 0) posted_by_next_event_.push_back(out_.size());

    TraceModel::OfTransfer& known = model_.of_next_transfer();
    if ((flags & 1) != 0) {
      known.kind = static_cast<TransferKind>(in.varint());
      known.peer = get_signed(kEnvelopes);
      known.group = in.varint();
      known.context = in.varint();
      known.tag = get_signed(kEnvelopes) + known.tag;
    }
    known.bytes += get_signed(kEnvelopes);
    uint32_t& sequence = model_.sequence_of(known);
    sequence += get_signed(kEnvelopes) + 1;

    out_.emplace_back().envelope = {
        known.kind, known.peer, known.group, known.context,
        known.tag,  sequence,   known.bytes, static_cast<Time>(posted * unit_)};
    model_.learn_transfer(known.bytes);
  }

  std::vector<TraceEntry>& out_;
  uint64_t unit_;
  ByteReader columns_[kColumns];
  std::vector<size_t> posted_by_next_event_;
  TraceModel model_;
};

}  // namespace

void decode_trace(std::span<const uint8_t> content, uint32_t count, std::vector<TraceEntry>& out) {
  out.clear();
  const auto decoder = std::make_unique<TraceDecoder>(content, out);
  for (uint32_t i = 0; i < std::min(count, kMaxTraceBlockEntries); ++i) decoder->decode_entry();
}

}  // namespace lagline::format
