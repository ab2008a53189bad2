#include "probes/cuda/idle_log.h"

#include "format/timeline_records.h"

namespace lagline::cuda {

using format::GpuIdle;

void IdleLog::close_stretch() {
  if (length_ == 0) return;
  const Time seen = length_ - skipped_ - unseen_;
  uint8_t idle = skipped_ > unseen_ ? GpuIdle::kSkipped : GpuIdle::kUnseen;
  if (2 * seen >= length_) idle = (2 * GpuIdle::kWhole * idle_ / seen + 1) / 2;
  auto& stretches = record_.stretches;
  if (stretches.full()) {
    Batch batch(format::Stream::timeline);
    batch.add(record_);
    record_.pageable = stretches.count = 0;
  }
  if (stretches.empty()) record_.begin = begin_;
  if (stretches.empty() || stretches[stretches.count - 1].idle != idle)
    stretches.push_back({0, idle});
  stretches.items[stretches.count - 1].length += length_;
  length_ = idle_ = skipped_ = unseen_ = 0;
}

void IdleLog::add(Time begin, Time end, State state) {
  if (end <= begin) return;
  if (first_begin_ == 0) first_begin_ = begin;
  if (shortest_ == 0) {
    const double age_ns = recorder::ns_for_ticks(begin - first_begin_);
    shortest_ = recorder::ticks_for_ns(format::kTickNs << format::sparseness_at(age_ns));
  }
  if (end - begin >= shortest_) close_stretch();
  if (length_ == 0) begin_ = begin;
  length_ += end - begin;
  idle_ += state == kStarved || state == kPageable ? end - begin : 0;
  skipped_ += state == kSkipped ? end - begin : 0;
  unseen_ += state == kUnseen ? end - begin : 0;
  record_.pageable += state == kPageable ? end - begin : 0;
  if (length_ >= shortest_) close_stretch();
}

void IdleLog::write(Batch& batch) {
  close_stretch();
  if (!record_.stretches.empty()) batch.add(record_);
  record_.pageable = record_.stretches.count = shortest_ = 0;
}

}  // namespace lagline::cuda
