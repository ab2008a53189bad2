// What a process has lately begun with other ranks. Its observer reads this once it stands still,
// when the process itself can no longer tell.
#pragma once

#include "format/hang_records.h"
#include "format/shared_memory.h"

namespace lagline::format {

struct LiveChannel {
  /// 0 while it is free.
  std::atomic<uint64_t> key;
  /// `Channel::marks` above `Channel::count`, so that one addition counts a message.
  std::atomic<uint64_t> tally;
  Shared<uint32_t> last_context;
  Shared<int32_t> last_tag;

  static constexpr uint64_t key_of(TransferKind kind, uint32_t context, int32_t peer) {
    return uint64_t{context} << 32 | (static_cast<uint32_t>(peer) + 1) << 1 |
           (kind == TransferKind::receive ? 1 : 0);
  }
  Channel read(uint32_t id) const {
    const uint64_t own = key, sums = tally;
    return {.id = id,
            .kind = (own & 1) != 0 ? TransferKind::receive : TransferKind::send,
            .context = static_cast<uint32_t>(own >> 32),
            .count = static_cast<uint32_t>(sums),
            .marks = static_cast<uint32_t>(sums >> 32),
            .last = {static_cast<int32_t>(static_cast<uint32_t>(own) >> 1) - 1, last_context.get(),
                     last_tag.get()}};
  }
};

struct LiveLedger {
  static constexpr uint32_t kSeries = 64;
  /// MPI's ranks stop within a few collectives of each other. A GPU's host runs far ahead.
  static constexpr uint32_t kMpiDepth = 4;
  static constexpr uint32_t kExchangeDepth = 16;
  static constexpr uint32_t kChannels = 256;

  LiveChannel channels[kChannels];
  /// A communicator has one series, which it may lose to another. A posting stands in it at its
  /// sequence number, and its `id` is not set.
  Posting of_mpi[kSeries][kMpiDepth];
  Posting of_exchanges[kSeries][kExchangeDepth];
};

}  // namespace lagline::format
