// How a probe records exchanges: operations between ranks that run beside the rank's work; see
// format/exchange_records.h. Any thread may call the functions.
#pragma once

#include "format/exchange_records.h"
#include "recorder/recorder.h"

namespace lagline::recorder {

/// The id of the communicator with this context; 0 if there is no room.
uint32_t communicator_id(Domain domain, uint32_t context);
/// Says which member of it this process is.
void join_communicator(Domain domain, uint32_t context, int32_t rank, int32_t size);

struct Exchange {
  const Name* name = nullptr;
  uint32_t communicator = 0;
  format::TransferKind transfer = format::TransferKind::collective;
  /// The other side or the root, as a rank of the communicator.
  int32_t peer = format::kNoPeer;
  uint64_t bytes = 0;
};

/// One that has been counted. Its kind is 0 if there was no room.
struct Posted {
  uint32_t kind = 0;
  /// Among the communicator's collectives, or among the messages between the two sides.
  uint32_t sequence = 0;
};

/// Counts it. Call it in the order in which the rank gives them to the library.
Posted post_exchange(const Exchange& exchange);
/// Writes the sums that have changed. It happens by itself about once a second and at the end.
void write_exchanges();

/// The rounds of one track. The caller locks.
class RoundLog {
 public:
  /// It ran from `begin` to `end`, and the track has had nothing else to do since `idle_since`.
  /// They must come in the order of their ends.
  void add(uint32_t track, Posted posted, Time begin, Time end, Time idle_since);
  /// What happened since the last one is unknown.
  void interrupt();
  void write();

 private:
  void keep(const format::Round& round, Time end);
  void add_to_sums(const format::Round& round, Time end);
  void read_clocks();
  int64_t tick_at(Time time) const;

  Time last_end_ = 0;
  uint32_t last_kind_ = 0;
  /// The end of the last in `rounds_`.
  Time kept_until_ = 0;
  /// A recent reading of the clocks.
  Time read_at_ = 0;
  int64_t unix_ns_ = 0;
  double ns_per_tick_ = 0;
  format::Rounds rounds_;
  format::RoundSums sums_;
};

}  // namespace lagline::recorder
