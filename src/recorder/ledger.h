// Notes what the process begins with other ranks, in case it hangs; see format/live_ledger.h.
#pragma once

#include "format/live_ledger.h"

namespace lagline::recorder {

/// Null until open_ledger(), and if there is no room.
[[gnu::visibility("hidden")]] extern format::LiveLedger* live_ledger;

/// Only a process with exchanges needs room for theirs.
void open_ledger(bool with_exchanges);

/// Null if the peer has no room.
format::LiveChannel* claim_channel(uint64_t key, uint32_t first);

/// A `step` of -1 takes a message back. `is_shared`: other threads may note messages too.
[[gnu::always_inline]] inline void note_message(uint64_t key, uint32_t context, int32_t tag,
                                                bool is_shared, int step = 1) {
  if (live_ledger == nullptr) return;
  const uint32_t first = (static_cast<uint32_t>(key ^ key >> 32) * 0x9E3779B1U) >> 24;
  static_assert(format::LiveLedger::kChannels == 1 << 8);
  format::LiveChannel* channel = &live_ledger->channels[first];
  if (channel->key.load(std::memory_order_relaxed) != key) [[unlikely]] {
    channel = claim_channel(key, first);
    if (channel == nullptr) return;
  }
  const uint64_t one = (uint64_t{format::Channel::mark_of(context, tag)} << 32 | 1) * step;
  if (is_shared) {
    channel->tally.fetch_add(one, std::memory_order_relaxed);
  } else {
    channel->tally.store(channel->tally.load(std::memory_order_relaxed) + one,
                         std::memory_order_relaxed);
  }
  channel->last_context.set(context);
  channel->last_tag.set(tag);
}

[[gnu::always_inline]] inline void note_mpi_collective(const format::Posting& posting) {
  using format::LiveLedger;
  if (live_ledger == nullptr) return;
  auto& series = live_ledger->of_mpi[(posting.context * 0x9E3779B1U >> 16) % LiveLedger::kSeries];
  // What another communicator has left here would pass for its latest.
  if (series[(posting.sequence - 1) % LiveLedger::kMpiDepth].context != posting.context)
      [[unlikely]] {
    for (format::Posting& each : series) each = {};
  }
  series[posting.sequence % LiveLedger::kMpiDepth] = posting;
}

/// `communicator` is its id.
void note_exchange(uint32_t communicator, const format::Posting& posting);

}  // namespace lagline::recorder
