#include "recorder/exchanges.h"

#include <algorithm>
#include <bit>

#include "recorder/bounded_table.h"
#include "recorder/clock.h"
#include "recorder/keep_errno.h"
#include "recorder/ledger.h"
#include "recorder/lifecycle.h"
#include "recorder/transfers.h"

namespace lagline::recorder {
namespace {

using format::TransferKind;

struct KindKey {
  const Name* name;
  uint32_t communicator;
  int32_t peer;
  uint32_t size;

  uint32_t hash() const {
    return hash_of({reinterpret_cast<uintptr_t>(name), communicator | uint64_t{size} << 32,
                    static_cast<uint32_t>(peer)});
  }
  bool operator==(const KindKey&) const = default;
};

struct Exchanges {
  /// The child of a fork starts anew.
  const Recording* recording;
  BoundedTable<PackedKey, format::Communicator, format::kMaxCommunicators> communicators;
  BoundedTable<KindKey, format::ExchangeKind, format::kMaxExchangeKinds> kinds;
  BoundedTable<PackedKey, uint32_t, format::kMaxExchangeKinds> sequences;
  uint32_t collectives;
};

Lock exchange_lock;
constinit Exchanges exchanges = {};

/// Holds the lock, and is false if there are no tables to use.
class ExchangeGuard {
 public:
  explicit operator bool() const {
    const Recording* recording = active_recording();
    if (!guard_ || recording == nullptr) return false;
    if (exchanges.recording == recording) return true;
    exchanges = {};
    if (!exchanges.communicators.reserve() || !exchanges.kinds.reserve() ||
        !exchanges.sequences.reserve()) {
      return false;
    }
    exchanges.recording = recording;
    at_intervals(write_exchanges);
    open_ledger(true);
    return true;
  }

 private:
  KeepErrno kept_;
  Guard guard_{exchange_lock};
};

/// Null if there is no room. A new one has no id yet.
format::Communicator* find_communicator(Domain domain, uint32_t context) {
  return exchanges.communicators.touch({context | uint64_t{static_cast<uint8_t>(domain)} << 32});
}

format::ExchangeKind* find_kind(const Exchange& exchange) {
  KindKey key{exchange.name, exchange.communicator, exchange.peer,
              format::size_bucket(exchange.bytes)};
  format::ExchangeKind* kind = exchanges.kinds.touch(key, format::kMaxExchangeKinds / 2);
  if (kind == nullptr) {
    key.size = 0;
    kind = exchanges.kinds.touch(key);
  }
  if (kind != nullptr && kind->id == 0) {
    *kind = {exchanges.kinds.size(), key.communicator, name_id(*key.name),
             exchange.transfer,      key.peer,         key.size};
    emit(Stream::catalog, *kind);
  }
  return kind;
}

void note_in_ledger(const Exchange& exchange, Posted posted) {
  const uint32_t context = exchanges.communicators.touch_at(exchange.communicator - 1).context;
  if (context == 0) return;
  if (exchange.transfer == TransferKind::collective) {
    note_exchange(exchange.communicator,
                  {.context = context,
                   .sequence = posted.sequence,
                   .exchange = posted.kind,
                   .root = exchange.peer,
                   .size = static_cast<uint32_t>(std::min<uint64_t>(exchange.bytes, UINT32_MAX)),
                   .order = ++exchanges.collectives});
  } else if (exchange.peer >= 0) {
    note_message(format::LiveChannel::key_of(exchange.transfer, context, exchange.peer), context, 0,
                 false);
  }
}

/// Adds to the kind's times, and keeps the transfer if it is one of those that all sides sample.
void finish_exchange(Posted posted, Time begin, Time end, Time wait) {
  format::Transfer transfer{.duration = end - begin, .exchange = posted.kind};
  if (const ExchangeGuard guard{}; guard && posted.kind - 1 < exchanges.kinds.size()) {
    format::ExchangeKind& kind = exchanges.kinds.touch_at(posted.kind - 1);
    kind.time += end - begin;
    kind.waited += wait;
    transfer.envelope = {.kind = kind.transfer,
                         .peer = kind.peer,
                         .context = exchanges.communicators.touch_at(kind.communicator - 1).context,
                         .sequence = posted.sequence,
                         .bytes = kind.bytes / kind.count,
                         .posted = begin};
  }
  if (transfer.envelope.context != 0 && posted.sequence != 0) offer_transfer(transfer);
}

[[gnu::constructor(101)]] void prepare_exchanges() {
  at_start([] {
    if (exchanges.recording != nullptr) exchange_lock.reset();
  });
}

}  // namespace

uint32_t communicator_id(Domain domain, uint32_t context) {
  const ExchangeGuard guard;
  format::Communicator* known = guard ? find_communicator(domain, context) : nullptr;
  if (known != nullptr && known->id == 0) {
    *known = {exchanges.communicators.size(), domain, context};
    emit(Stream::catalog, *known);
  }
  return known != nullptr ? known->id : 0;
}

void join_communicator(Domain domain, uint32_t context, int32_t rank, int32_t size) {
  const ExchangeGuard guard;
  format::Communicator* known = guard ? find_communicator(domain, context) : nullptr;
  if (known == nullptr) return;
  // A process that drives several GPUs is several members.
  const bool is_another = known->size != 0 && known->rank != rank;
  *known = {known->id != 0 ? known->id : exchanges.communicators.size(), domain, context,
            is_another ? -1 : rank, size};
  emit(Stream::catalog, *known);
  write_soon();
}

Posted post_exchange(const Exchange& exchange) {
  const ExchangeGuard guard;
  const bool is_known = guard && exchange.communicator - 1 < exchanges.communicators.size();
  format::ExchangeKind* kind = is_known ? find_kind(exchange) : nullptr;
  if (kind == nullptr) {
    count_dropped(1);
    return {};
  }
  ++kind->count;
  kind->bytes += exchange.bytes;
  const uint32_t peer = exchange.transfer == TransferKind::collective ? 0 : exchange.peer;
  uint32_t* sequence =
      exchanges.sequences.touch({uint64_t{peer} << 32 | exchange.communicator << 2 |
                                 static_cast<uint8_t>(exchange.transfer)});
  const Posted posted{kind->id, sequence != nullptr ? ++*sequence : 0};
  note_in_ledger(exchange, posted);
  return posted;
}

void write_exchanges() {
  // It may run in a signal handler.
  if (!exchange_lock.try_acquire()) return;
  if (exchanges.recording == active_recording()) {
    exchanges.kinds.take_changed(
        UINT32_MAX, [](const format::ExchangeKind& kind) { emit(Stream::catalog, kind); });
  }
  exchange_lock.release();
}

void RoundLog::read_clocks() {
  const Recording* recording = active_recording();
  if (recording == nullptr) return;
  const format::LiveProcess& process = recording->live->process;
  const format::ClockReading now = recorder::read_clocks();
  const int64_t age_ns = now.monotonic_ns - process.start.monotonic_ns;
  read_at_ = now.ticks;
  unix_ns_ = now.monotonic_ns + process.unix_offset_ns;
  ns_per_tick_ = static_cast<double>(age_ns) / std::max<Time>(now.ticks - process.start.ticks, 1);
  rounds_.sparseness = format::sparseness_at(age_ns);
}

int64_t RoundLog::tick_at(Time time) const {
  const int64_t unix_ns = unix_ns_ + static_cast<int64_t>((time - read_at_) * ns_per_tick_);
  return unix_ns / format::kTickNs >> rounds_.sparseness;
}

void RoundLog::keep(const format::Round& round, Time end) {
  const Time slack = ticks_for_ns(20'000);
  if (tick_at(last_end_ - slack) == tick_at(end + slack)) return;
  if (rounds_.rounds.empty()) rounds_.origin = kept_until_ = last_end_;
  format::Round kept = round;
  kept.hole = last_end_ - kept_until_;
  rounds_.rounds.push_back(kept);
  kept_until_ = end;
}

void RoundLog::add_to_sums(const format::Round& round, Time end) {
  auto& sums = sums_.sums;
  if (sums.empty()) sums_.begin = last_end_;
  sums_.end = end;
  format::Round* sum = std::find_if(sums.items, sums.items + sums.count, [&](const auto& each) {
    return each.after == round.after && each.kind == round.kind;
  });
  if (sum == sums.end()) return sums.push_back(round);
  ++sum->count;
  sum->work += round.work;
  sum->wait += round.wait;
}

void RoundLog::add(uint32_t track, Posted posted, Time begin, Time end, Time idle_since) {
  rounds_.track = sums_.track = track;
  end = std::max(end, last_end_);
  const Time wait = std::max<Time>(end - std::max({idle_since, begin, last_end_}), 0);
  finish_exchange(posted, begin, end, wait);
  const Time slice = ticks_for_ns(format::kSliceNs);
  if (last_end_ != 0) {
    // A long round must not smear the short ones before it over its time.
    if (end - last_end_ > slice) write();
    if (sums_.sums.empty()) read_clocks();
    const format::Round round{last_kind_, posted.kind, 1, end - last_end_ - wait, wait};
    keep(round, end);
    add_to_sums(round, end);
    if (rounds_.rounds.full() || sums_.sums.full() || end - sums_.begin >= slice) write();
  }
  last_end_ = end;
  last_kind_ = posted.kind;
}

void RoundLog::interrupt() {
  write();
  last_end_ = 0;
}

void RoundLog::write() {
  const KeepErrno kept;
  if (!rounds_.rounds.empty()) emit(Stream::timeline, rounds_);
  if (!sums_.sums.empty()) emit(Stream::timeline, sums_);
  rounds_.rounds.count = sums_.sums.count = 0;
}

}  // namespace lagline::recorder
