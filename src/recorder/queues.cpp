// The way from any thread to the file: records wait in the live mapping's queues.
#include <algorithm>
#include <cstring>

#include "format/hash.h"
#include "recorder/keep_errno.h"
#include "recorder/link.h"

namespace lagline::recorder {
namespace {

using format::LiveQueue;

/// The observer takes a queue once a second, and sooner if it is told that it holds this much.
constexpr uint64_t kBacklogBytes = 256 << 10;

/// Returns false if there is no room for `most_bytes`.
bool try_to_queue(Recording& recording, Stream stream, size_t most_bytes, const Writer& writer) {
  format::Live& live = *recording.live;
  LiveQueue& queue = live.queues[static_cast<int>(stream)];
  uint8_t* const bytes = live.queue_bytes[static_cast<int>(stream)];
  const uint64_t head = queue.head.get();
  if (queue.tail.acquire() == head) queue.origin.set(head);
  const uint64_t used = head - queue.origin.get();
  // Definitions are worth more memory than a timeline that nobody takes.
  const size_t room = stream == Stream::catalog ? LiveQueue::kBytes : LiveQueue::kBytes / 4;
  if (used + most_bytes > room ||
      !live.back(*recording.board, bytes, queue.backed_bytes, used + most_bytes)) {
    return false;
  }
  const size_t size = writer.write(writer.context, bytes + used, most_bytes);
  queue.head.publish(head + size);
  if (used / kBacklogBytes != (used + size) / kBacklogBytes) {
    live.write_wanted = true;
    wake_observer(recording);
  }
  return true;
}

}  // namespace

bool emit_with(Stream stream, size_t most_bytes, Writer writer) {
  Recording* recording = started_recording();
  if (recording == nullptr) return false;
  const KeepErrno keep;
  constexpr int kMostTries = 4;
  for (int tries = 0; tries < kMostTries; ++tries) {
    const uint32_t answers_seen = recording->live->answers;
    if (const Guard guard{recording->queue_lock}) {
      if (try_to_queue(*recording, stream, most_bytes, writer)) return true;
    } else {
      break;
    }
    recording->live->write_wanted = true;
    if (!await_answer(*recording, answers_seen)) break;
  }
  count_dropped(1);
  return false;
}

bool emit_encoded(Stream stream, std::span<const uint8_t> records) {
  const auto copy = [](const void* context, uint8_t* out, size_t bytes) {
    std::memcpy(out, context, bytes);
    return bytes;
  };
  return records.empty() || emit_with(stream, records.size(), {copy, records.data()});
}

bool has_backlog() {
  const Recording* recording = active_recording();
  return recording != nullptr &&
         std::ranges::any_of(recording->live->queues, [](const LiveQueue& queue) {
           return queue.head.get() - queue.tail.get() >= kBacklogBytes;
         });
}

void write_soon() {
  if (Recording* recording = active_recording()) {
    recording->live->write_wanted = true;
    wake_observer(*recording);
  }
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
