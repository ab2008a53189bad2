#include "format/drain.h"

#include <algorithm>

namespace lagline::format {

Drain::Drain(void* workspace, Sink sink, void* context)
    : packer_(workspace),
      sink_(sink),
      context_(context),
      loose_(loose_bytes_, sizeof loose_bytes_) {}

void Drain::pack(uint16_t stream, uint64_t position, uint32_t length, BlockPacker::Parts parts) {
  constexpr size_t kLargeWriteBytes = 192 << 10;
  if (out_size_ > kLargeWriteBytes) hand_on();
  const size_t size =
      packer_.pack({.stream = stream, .position = position, .length = length, .written = now_},
                   parts, {out_ + out_size_, sizeof out_ - out_size_});
  failed_ = failed_ || size == 0;
  out_size_ += size;
}

void Drain::hand_on() {
  if (out_size_ > 0 && !failed_) failed_ = !sink_(context_, {out_, out_size_});
  out_size_ = 0;
}

void Drain::close_block() {
  if (loose_.size() == 0) return;
  const std::span<const uint8_t> parts[] = {{loose_.data(), loose_.size()}};
  pack(static_cast<uint16_t>(Stream::catalog), 0, 0, parts);
  packed_loose_bytes_ += loose_.size();
  loose_.clear();
}

bool Drain::flush() {
  close_block();
  hand_on();
  return !failed_;
}

void Drain::add_queue(const Live& live, Stream stream, uint64_t from, uint64_t to) {
  if (to <= from || to - from > kQueueBytes) return;
  close_block();
  const uint8_t* ring = live.queues[static_cast<int>(stream)].bytes;
  const size_t start = from % kQueueBytes;
  const size_t size = to - from;
  const size_t unwrapped = std::min<size_t>(size, kQueueBytes - start);
  const std::span<const uint8_t> parts[] = {{ring + start, unwrapped}, {ring, size - unwrapped}};
  pack(static_cast<uint16_t>(stream), from, size, {parts, unwrapped < size ? 2U : 1U});
}

void Drain::add_trace(const Live& live, uint32_t thread, const TraceEntry* ring, uint64_t from,
                      uint64_t to) {
  if (to <= from || to - from > kTraceRingEntries) return;
  while (from < to) {
    const size_t start = from % kTraceRingEntries;
    const size_t count =
        std::min<size_t>({to - from, kTraceRingEntries - start, kMaxTraceBlockEntries});
    pack(static_cast<uint16_t>(Stream::first_trace) + thread, from, count,
         trace_encoder_.encode({ring + start, count}, live.trace_unit_ticks));
    from += count;
  }
}

void Drain::add_thread_state(const Live& live, uint32_t thread, Time now) {
  const LiveThread& from = live.threads[thread];
  ThreadState state{.thread = thread,
                    .last_end = from.last_end.acquire(),
                    .last_site = from.last_site.get(),
                    .region = from.region.get(),
                    .ended = from.ended.get(),
                    .open_site = from.site_open_at(now, live.poll_patience_ticks)};
  if (state.open_site != 0) {
    state.open_since = from.open_since.get();
    state.peer = from.peer.get();
    state.object = from.object.get();
    const uint32_t awaited = std::min<uint32_t>(from.awaited_count.acquire(), kMaxAwaited);
    for (uint32_t i = 0; i < awaited; ++i) state.awaited.push_back(from.awaited[i].get());
  }
  add(state);
}

}  // namespace lagline::format
