// Numbers messages, so that sender and receiver give one message the same number without telling
// each other.
//
// MPI keeps the order of messages with the same peer, communicator and tag. A counter for each such
// triple would grow without bound, so a peer has a fixed number of lanes, and both sides pick the
// lane alike. Messages that share a lane and overtake each other differ in tag or context, and are
// then left unmatched.
#pragma once

#include "format/timeline_records.h"
#include "probes/mpi/library.h"
#include "recorder/ledger.h"

namespace lagline::mpi {

struct Channels {
  /// By peer, lane and direction. Null if there was no memory.
  std::atomic<uint32_t>* counters;
  uint32_t lanes;
};
[[gnu::visibility("hidden")]] extern Channels channels;

void open_channels(int world_size);

/// Adds to a counter and returns what it was, atomically only if that is needed.
inline uint32_t advance(std::atomic<uint32_t>& counter, int step = 1) {
  if (library.threaded) return counter.fetch_add(step, std::memory_order_relaxed);
  const uint32_t value = counter.load(std::memory_order_relaxed);
  counter.store(value + step, std::memory_order_relaxed);
  return value;
}

/// The sequence number of a message whose peer is a world rank. A step of -1 gives one back.
[[gnu::always_inline]] inline uint32_t number_message(const format::Envelope& message,
                                                      int step = 1) {
  if (channels.counters == nullptr) [[unlikely]] {
    return 0;
  }
  recorder::note_message(format::LiveChannel::key_of(message.kind, 0, message.peer),
                         message.context, message.tag, library.threaded, step);
  const uint32_t lane = (message.context + message.tag) & (channels.lanes - 1);
  const size_t direction = message.kind == format::TransferKind::receive ? 1 : 0;
  return advance(channels.counters[(message.peer * channels.lanes + lane) * 2 + direction], step);
}

}  // namespace lagline::mpi
