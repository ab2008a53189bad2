#include "format/trace_decoder.h"

namespace lagline::format {

void TraceDecoder::start(Bytes content, uint32_t count, bool follows) {
  constexpr ptrdiff_t kMaxTransfersPerEvent = 1 << 20;
  next_transfer_ =
      transfers_.begin() +
      (follows ? std::min(next_transfer_ - transfers_.begin(), kMaxTransfersPerEvent) : 0);
  left_ = std::min(count, kMaxTraceBlockEntries);
  ByteReader in(content);
  unit_ = in.varint();
  uint64_t sizes[kColumns];
  for (uint64_t& size : sizes) size = in.varint();
  for (int column = 0; column < kColumns; ++column) {
    columns_[column] = ByteReader(in.take(sizes[column]));
  }
  model_.reset(cell_bits_);
  cell_bits_ = 0;
  sequence_indices_.fill(&model_.sequence_of({}) - model_.sequences);
}

void TraceDecoder::get_channel(size_t index) {
  ByteReader& in = columns_[kEnvelopes];
  TraceModel::OfTransfer& known = model_.transfers[index];
  known.kind = static_cast<TransferKind>(in.varint());
  known.peer = get_signed(in);
  known.group = in.varint();
  known.context = in.varint();
  known.tag = get_signed(in) + known.tag;
  sequence_indices_[index] = &model_.sequence_of(known) - model_.sequences;
}

void TraceDecoder::make_room() {
  const size_t count = transfers_.size();
  transfers_.resize(2 * count + 4);
  next_transfer_ = transfers_.begin() + count;
}

}  // namespace lagline::format
