#include "format/process_file.h"

namespace lagline::format {

TraceReader::TraceReader(const ProcessFile& file, uint32_t thread)
    : file_(&file), stream_(static_cast<uint16_t>(Stream::first_trace) + thread) {}

bool TraceReader::load_block() {
  constexpr size_t kMaxTransfersPerEvent = 1 << 20;
  transfers_.resize(std::min(transfers_.size(), kMaxTransfersPerEvent));
  while (next_block_ < file_->blocks_.size()) {
    const ProcessFile::Block& block = file_->blocks_[next_block_++];
    if (block.header.stream != stream_ || !file_->unpack(block, block_)) continue;
    // Transfers before a hole belong to an event that was lost.
    if (block.header.position != position_) transfers_.clear();
    position_ = block.header.position + block.header.length;
    decoder_->start(block_, block.header.length);
    return true;
  }
  return false;
}

inline void TraceReader::to_nanoseconds(Time& instant) {
  if (segment_.holds(instant)) [[likely]] {
    instant = segment_.instant_ns(instant);
  } else {
    segment_ = file_->timebase_.segment_at(instant);
    instant = file_->timebase_.instant_ns(instant);
  }
}

const Event* TraceReader::next() {
  transfers_.clear();
  while (!decoder_->next(event_, transfers_)) {
    if (!load_block()) return nullptr;
  }
  for (Envelope& envelope : transfers_) to_nanoseconds(envelope.posted);
  to_nanoseconds(event_.begin);
  to_nanoseconds(event_.end);
  event_.transfers = transfers_;
  return &event_;
}

}  // namespace lagline::format
