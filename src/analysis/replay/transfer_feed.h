// The calls of a step's traces that completed transfers, in the order of their ends. Other threads
// unpack the traces a little ahead of the reader.
#pragma once

#include <functional>
#include <span>

#include "analysis/reduce/process.h"

namespace lagline::analysis {

/// One side of a message or of a collective.
struct TracedSide {
  /// The same on all sides: of the transfer, and of its pair of ranks or its communicator.
  uint64_t key = 0;
  uint64_t link = 0;
  int64_t posted_ns = 0;
  /// Of a collective; 0 if unknown.
  uint32_t members = 0;
  format::TransferKind kind = format::TransferKind::send;
};

/// Times are nanoseconds from the run's start.
struct alignas(64) TracedCall {
  /// Of the polling loop, if the call ended one.
  int64_t begin_ns = 0;
  int64_t end_ns = 0;
  /// The end of the thread's previous such call, and the longest computation since.
  int64_t since_ns = 0;
  int64_t gap_ns = 0;
  uint64_t gap_place = 0;
  uint64_t site = 0;
  /// An index among the feed's ranks.
  uint32_t rank = 0;
  uint32_t side_count = 0;
  const TracedSide* sides = nullptr;
};

using TracedCallVisitor = std::function<void(const TracedCall&)>;

struct FedTraces {
  uint64_t events = 0;
  /// For each of the ranks.
  std::vector<uint64_t> damaged_blocks;
};

/// The order does not depend on `threads`.
FedTraces feed_transfers(const format::Run& run, const std::vector<const Rank*>& ranks,
                         Places& places, unsigned threads, const TracedCallVisitor& visit);

}  // namespace lagline::analysis
