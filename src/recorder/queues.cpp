// The way from any thread to the file: records wait in the live mapping's queues.
#include <algorithm>
#include <cstring>

#include "format/hash.h"
#include "recorder/helper.h"
#include "recorder/keep_errno.h"
#include "recorder/recording.h"

namespace lagline::recorder {
namespace {

/// Returns false if there is no room.
bool try_to_queue(Recording& recording, format::LiveQueue& queue, std::span<const uint8_t> bytes) {
  constexpr uint64_t kHalf = format::kQueueBytes / 2;
  const uint64_t head = queue.head.get();
  const uint64_t used = head - queue.tail.acquire();
  if (used + bytes.size() > format::kQueueBytes) return false;

  const size_t start = head % format::kQueueBytes;
  const size_t unwrapped = std::min(bytes.size(), format::kQueueBytes - start);
  std::memcpy(queue.bytes + start, bytes.data(), unwrapped);
  std::memcpy(queue.bytes, bytes.data() + unwrapped, bytes.size() - unwrapped);
  queue.head.publish(head + bytes.size());
  if (used < kHalf && used + bytes.size() >= kHalf) wake_helper(recording);
  return true;
}

}  // namespace

void wake_helper(Recording& recording) {
  ++recording.helper_calls;
  wake_all(recording.helper_calls);
}

bool wait_for_drain(Recording& recording, uint32_t drains_seen) {
  // A file system that hangs may cost the program this much once, and then only records.
  constexpr int64_t kWaitNs = 100'000'000;
  constexpr int kWaits = 20;
  if (recording.stalled_at == drains_seen + 1) return false;
  wake_helper(recording);
  for (int i = 0; i < kWaits && recording.drains == drains_seen && recording.active; ++i) {
    wait_while(recording.drains, drains_seen, kWaitNs);
  }
  if (recording.drains != drains_seen) return true;
  recording.stalled_at = drains_seen + 1;
  return false;
}

bool emit_encoded(Stream stream, std::span<const uint8_t> records) {
  Recording* recording = started_recording();
  if (recording == nullptr) return false;
  if (records.empty()) return true;
  for (bool again = records.size() <= format::kQueueBytes / 2; again;) {
    const uint32_t drains_seen = recording->drains;
    if (const Guard guard{recording->queue_lock}) {
      if (try_to_queue(*recording, recording->live->queue(stream), records)) return true;
    } else {
      break;
    }
    again = on_helper_thread() ? drain_queues_now() : wait_for_drain(*recording, drains_seen);
  }
  count_dropped(1);
  return false;
}

void write_now() {
  Recording* recording = active_recording();
  if (recording == nullptr) return;
  const KeepErrno keep;
  const uint32_t drains_seen = recording->drains;
  recording->write_wanted = true;
  wait_for_drain(*recording, drains_seen);
}

void count_dropped(uint64_t count) {
  if (Recording* recording = active_recording()) recording->live->dropped += count;
}

void set_source(std::string_view name, bool active, std::string_view reason) {
  emit(Stream::catalog, format::Source{name, active, reason});
}

void note(std::string_view text) {
  Recording* recording = started_recording();
  if (recording == nullptr) return;
  const uint64_t hash = format::hash_text(text);
  if (const Guard guard{recording->notes_lock}) {
    uint64_t* end = recording->note_hashes + recording->note_count;
    if (end == std::end(recording->note_hashes)) return;
    if (std::find(recording->note_hashes, end, hash) != end) return;
    *end = hash;
    ++recording->note_count;
    emit(Stream::catalog, format::Note{text});
  }
}

}  // namespace lagline::recorder
