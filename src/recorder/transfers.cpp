// What is kept of single events: sampled transfers always, and everything with --trace.
#include "recorder/thread_details.h"

namespace lagline::recorder {

constinit std::atomic<uint32_t> slow::transfer_threshold = UINT32_MAX;

namespace {

void append_to_trace(Thread* thread, const format::TraceEntry& entry) {
  Recording& recording = *thread->details->recording;
  format::LiveThread& live = *thread->live;
  const uint64_t head = live.trace_head.get();
  while (head - live.trace_tail.acquire() == format::kTraceRingEntries) {
    const uint32_t drains_seen = recording.drains;
    if (head - live.trace_tail.acquire() < format::kTraceRingEntries) break;
    if (!wait_for_drain(recording, drains_seen)) {
      count_dropped(1);
      return;
    }
  }
  thread->details->trace_ring[head % format::kTraceRingEntries] = entry;
  live.trace_head.publish(head + 1);
  if (head - live.trace_tail.get() == format::kTraceRingEntries / 2) wake_helper(recording);
}

/// Takes one from the allowance. When it runs out, the rate has risen, and fewer are chosen.
bool may_sample(Recording& recording) {
  const int32_t left = recording.transfer_allowance.fetch_sub(1, std::memory_order_relaxed);
  if (left <= 0 && left % 4 == 0) {
    slow::transfer_threshold.store(slow::transfer_threshold.load() / 2, std::memory_order_relaxed);
  }
  return left > 0;
}

}  // namespace

void trace_step(Thread* thread, const format::LiveCell* cell, Time begin, Time end, uint64_t bytes,
                uint32_t count) {
  format::TraceEntry entry{.cell = static_cast<uint32_t>(cell - thread->cells), .count = count};
  entry.step = {begin, end, bytes};
  if (entry.cell != 0) append_to_trace(thread, entry);
}

void slow::record_transfer(Thread* thread, const format::Envelope& envelope) {
  if (thread->gate == kClosed) return;
  if ((thread->extras & kTraced) != 0) append_to_trace(thread, {.envelope = envelope});
  if (format::sample_hash(envelope.context, envelope.sequence) > transfer_threshold ||
      !may_sample(*thread->details->recording)) {
    return;
  }
  const Time begin = ends_polling_loop(thread) ? thread->details->polling.begin : thread->begin;
  emit(Stream::timeline, format::Transfer{thread->details->number, thread->path->site, envelope,
                                          begin - envelope.posted, ticks() - begin});
}

}  // namespace lagline::recorder
