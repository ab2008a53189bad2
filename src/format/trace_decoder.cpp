// Sums are unsigned, so that forged values wrap instead of overflowing.
#include "format/trace_decoder.h"

namespace lagline::format {

void TraceDecoder::start(Bytes content, uint32_t count) {
  left_ = std::min(count, kMaxTraceBlockEntries);
  ByteReader in(content);
  unit_ = in.varint();
  uint64_t sizes[kColumns];
  for (uint64_t& size : sizes) size = in.varint();
  for (int column = 0; column < kColumns; ++column) {
    columns_[column] = ByteReader(in.take(sizes[column]));
  }
  model_.reset();
  sequence_indices_.fill(&model_.sequence_of({}) - model_.sequences);
}

inline uint64_t TraceDecoder::get_duration(TraceColumn low) {
  const uint8_t first = columns_[low].byte();
  const uint64_t high = (first & 0x80) != 0 ? columns_[low + 1].varint() : 0;
  return unzigzag(high << 7 | (first & 0x7F));
}

inline void TraceDecoder::get_event(uint32_t cell, Event& event) {
  const TraceModel::OfCell& known = model_.of_cell(cell);
  const uint64_t begin = get_duration(kGapLow) + known.gap + model_.last_end;
  const uint64_t end = get_duration(kCallLow) + known.call + begin;
  const uint64_t own = columns_[kSizes].varint();
  event.cell = cell;
  event.begin = static_cast<Time>(begin * unit_);
  event.end = static_cast<Time>(end * unit_);
  event.bytes = (own & 1) != 0 ? get_signed(columns_[kSizes]) + known.bytes : model_.transfer_bytes;
  event.count = (own & 2) != 0 ? columns_[kSizes].varint() : 1;
  model_.learn_event(cell, begin, end, event.bytes);
}

inline bool TraceDecoder::get_transfer(Envelope& envelope) {
  // A copy stays in registers.
  ByteReader in = columns_[kEnvelopes];
  const uint64_t flags = in.varint();
  const uint32_t back = flags >> 1;
  const uint64_t posted = back == TraceModel::kPostedAtTime ? get_signed(in) + model_.last_end
                                                            : model_.begin_of_recent(back);

  TraceModel::OfTransfer& known = model_.of_next_transfer();
  uint16_t& sequence_at = sequence_indices_[&known - model_.transfers];
  if ((flags & 1) != 0) {
    known.kind = static_cast<TransferKind>(in.varint());
    known.peer = get_signed(in);
    known.group = in.varint();
    known.context = in.varint();
    known.tag = get_signed(in) + known.tag;
    sequence_at = &model_.sequence_of(known) - model_.sequences;
  }
  known.bytes += get_signed(in);
  uint32_t& sequence = model_.sequences[sequence_at];
  sequence += get_signed(in) + 1;

  envelope = {known.kind, known.peer, known.group, known.context,
              known.tag,  sequence,   known.bytes, static_cast<Time>(posted * unit_)};
  columns_[kEnvelopes] = in;
  model_.learn_transfer(known.bytes);
  return back == 0;
}

[[gnu::flatten]] bool TraceDecoder::next(Event& event, std::vector<Envelope>& transfers) {
  posted_by_event_.clear();
  while (left_ > 0) {
    --left_;
    const uint64_t step = columns_[kSteps].varint();
    if (step == kTransferMark) {
      if (get_transfer(transfers.emplace_back())) posted_by_event_.push_back(transfers.size() - 1);
      continue;
    }
    get_event(step == kExpectedCell ? model_.of_cell(model_.last_cell).successor : step - 1, event);
    for (const size_t index : posted_by_event_) transfers[index].posted = event.begin;
    // No event has cell 0, unless it is forged.
    if (event.cell != 0) return true;
  }
  return false;
}

}  // namespace lagline::format
