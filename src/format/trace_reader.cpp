#include "format/process_file.h"

namespace lagline::format {

TraceReader::TraceReader(const ProcessFile& file, uint32_t thread)
    : file_(&file), stream_(static_cast<uint16_t>(Stream::first_trace) + thread) {}

bool TraceReader::load_block() {
  while (next_block_ < file_->blocks_.size()) {
    const ProcessFile::Block& block = file_->blocks_[next_block_++];
    if (block.header.stream != stream_ || !file_->unpack(block, block_)) continue;
    decoder_->start(block_, block.header.length, block.header.position == position_);
    position_ = block.header.position + block.header.length;
    return true;
  }
  return false;
}

Time TraceReader::enter_segment(Time instant) {
  segment_ = file_->timebase_.segment_at(instant);
  return file_->timebase_.instant_ns(instant);
}

const Event* TraceReader::next() { return read(event_) ? &event_ : nullptr; }

}  // namespace lagline::format
