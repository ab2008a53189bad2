// What is kept of single events: sampled transfers always, and everything with --trace.
#include "recorder/transfers.h"

#include "recorder/keep_errno.h"
#include "recorder/lifecycle.h"
#include "recorder/link.h"
#include "recorder/thread_details.h"

namespace lagline::recorder {

constinit std::atomic<uint32_t> slow::transfer_threshold = UINT32_MAX;

namespace {

constexpr int32_t kTransfersPerRefill = 10;

/// Waits while the ring is full, and gets its pages on the way through it for the first time.
[[gnu::noinline]] bool make_room_in_trace(Thread* thread, uint64_t head) {
  const KeepErrno keep;
  Recording& recording = *thread->details->recording;
  format::LiveThread& live = *thread->live;
  for (uint32_t answers_seen = recording.live->answers;
       head - live.trace_tail.acquire() == format::kTraceRingEntries;
       answers_seen = recording.live->answers) {
    if (!heed_observer(recording) || !await_answer(recording, answers_seen)) return false;
  }
  const size_t entries = std::min<uint64_t>(head + 1, format::kTraceRingEntries);
  return recording.live->back(*recording.board, thread->details->trace_ring, live.trace_bytes,
                              entries * sizeof(format::TraceEntry));
}

void append_to_trace(Thread* thread, const format::TraceEntry& entry) {
  format::LiveThread& live = *thread->live;
  const uint64_t head = live.trace_head.get();
  const size_t index = head % format::kTraceRingEntries;
  const bool has_room =
      head - live.trace_tail.acquire() < format::kTraceRingEntries &&
      (index + 1) * sizeof entry <= live.trace_bytes.load(std::memory_order_relaxed);
  if (!has_room && !make_room_in_trace(thread, head)) return count_dropped(1);
  thread->details->trace_ring[index] = entry;
  live.trace_head.publish(head + 1);
  if (head - live.trace_tail.get() == format::kTraceRingEntries / 2) {
    wake_observer(*thread->details->recording);
  }
}

/// Takes one from the allowance. When it runs out, the rate has risen, and fewer are chosen.
bool may_sample(Recording& recording) {
  const int32_t left = recording.transfer_allowance.fetch_sub(1, std::memory_order_relaxed);
  if (left <= 0 && left % 4 == 0) {
    slow::transfer_threshold.store(slow::transfer_threshold.load() / 2, std::memory_order_relaxed);
  }
  return left > 0;
}

bool is_sampled(Recording& recording, const format::Envelope& envelope) {
  return format::sample_hash(envelope.context, envelope.sequence) <= slow::transfer_threshold &&
         may_sample(recording) && !has_backlog();
}

}  // namespace

void refill_transfer_allowance(Recording& recording) {
  const int32_t left = recording.transfer_allowance;
  const int32_t chosen = recording.allowance_given - left;
  const uint32_t threshold = slow::transfer_threshold;
  if (chosen > 2 * kTransfersPerRefill) slow::transfer_threshold = threshold / 2;
  if (chosen < kTransfersPerRefill / 2) slow::transfer_threshold = threshold << 1 | 1;
  if (chosen == 0) slow::transfer_threshold = threshold << 2 | 3;
  // A process that makes few calls comes by here seldom.
  const Time since = ticks() - recording.last_refill.exchange(ticks());
  const auto refills =
      static_cast<int32_t>(std::clamp<Time>(since / recording.thresholds.chore_period, 1, 6));
  recording.transfer_allowance = recording.allowance_given =
      std::min(std::max(left, 0) + refills * kTransfersPerRefill, 6 * kTransfersPerRefill);
}

void offer_transfer(const format::Transfer& transfer) {
  Recording* recording = active_recording();
  if (recording != nullptr && is_sampled(*recording, transfer.envelope)) {
    emit(Stream::timeline, transfer);
  }
}

void trace_step(Thread* thread, const format::LiveCell* cell, Time begin, Time end, uint64_t bytes,
                uint32_t count) {
  format::TraceEntry entry{.cell = static_cast<uint32_t>(cell - thread->cells), .count = count};
  entry.step = {begin, end, bytes};
  if (entry.cell != 0) append_to_trace(thread, entry);
}

void slow::record_transfer(Thread* thread, const format::Envelope& envelope) {
  if (thread->gate == kClosed) return;
  if ((thread->extras & kTraced) != 0) append_to_trace(thread, {.envelope = envelope});
  if (!is_sampled(*thread->details->recording, envelope)) return;
  const Time begin = ends_polling_loop(thread) ? thread->details->polling.begin : thread->begin;
  emit(Stream::timeline, format::Transfer{thread->details->number, thread->path->site, envelope,
                                          begin - envelope.posted, ticks() - begin});
}

}  // namespace lagline::recorder
