// The calls of a step's traces that completed transfers, in the order of their ends. Other threads
// unpack the traces a little ahead of the reader.
#pragma once

#include <memory>
#include <span>

#include "analysis/process.h"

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
struct TracedCall {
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
  uint32_t sides = 0;
};

class TransferFeed {
 public:
  struct Item {
    const TracedCall* call = nullptr;
    std::span<const TracedSide> sides;
  };

  TransferFeed(const format::Run& run, const std::vector<const Rank*>& ranks, Places& places,
               unsigned threads);
  TransferFeed(const TransferFeed&) = delete;
  TransferFeed& operator=(const TransferFeed&) = delete;
  ~TransferFeed();

  /// Valid until the next call. At the end it has no `call`.
  Item next();
  /// All that the traces held, once the end is reached.
  uint64_t events() const;

 private:
  class Merger;
  std::unique_ptr<Merger> merger_;
};

}  // namespace lagline::analysis
