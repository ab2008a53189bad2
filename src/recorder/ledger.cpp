#include "recorder/ledger.h"

#include "recorder/keep_errno.h"
#include "recorder/recording.h"

namespace lagline::recorder {

using format::LiveLedger;

LiveLedger* live_ledger;

namespace {

std::atomic<bool> has_room_for_exchanges;

[[gnu::constructor(101)]] void prepare_ledger() {
  at_start([] {
    live_ledger = nullptr;
    has_room_for_exchanges = false;
  });
}

}  // namespace

void open_ledger(bool with_exchanges) {
  const KeepErrno kept;
  const Recording* recording = active_recording();
  if (recording == nullptr) return;
  format::Live& live = *recording->live;
  const size_t bytes = with_exchanges ? sizeof(LiveLedger) : offsetof(LiveLedger, of_exchanges);
  if (!live.back(*recording->board, &live.ledger, live.ledger_bytes, bytes)) return;
  live_ledger = &live.ledger;
  if (with_exchanges) has_room_for_exchanges = true;
}

format::LiveChannel* claim_channel(uint64_t key, uint32_t first) {
  constexpr uint32_t kMostProbes = 4;
  for (uint32_t i = 0; i < kMostProbes; ++i) {
    format::LiveChannel& channel = live_ledger->channels[(first + i) % LiveLedger::kChannels];
    uint64_t known = channel.key.load(std::memory_order_relaxed);
    if (known == key || (known == 0 && channel.key.compare_exchange_strong(known, key)))
      return &channel;
  }
  return nullptr;
}

void note_exchange(uint32_t communicator, const format::Posting& posting) {
  if (!has_room_for_exchanges || live_ledger == nullptr) return;
  live_ledger->of_exchanges[communicator % LiveLedger::kSeries]
                           [posting.sequence % LiveLedger::kExchangeDepth] = posting;
}

}  // namespace lagline::recorder
