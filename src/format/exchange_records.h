// The records of NCCL and Gloo: types 101 to 104.
//
// Their operations are exchanges: they run beside the rank's work, on a GPU or on a thread of the
// library's, and the rank waits only for the part that its work does not hide.
#pragma once

#include "format/timeline_records.h"

namespace lagline::format {

inline constexpr uint32_t kMaxCommunicators = 1024;
inline constexpr uint32_t kMaxExchangeKinds = 8192;

/// In the catalog. A process knows only its own place; the analysis finds the other members.
struct Communicator {
  static constexpr RecordType kType = RecordType{104};
  uint32_t id = 0;
  Domain domain = Domain::nccl;
  /// The same on all members. 0 if the library does not tell communicators apart.
  uint32_t context = 0;
  /// -1 and 0 if they are not known.
  int32_t rank = -1;
  int32_t size = 0;

  void fields(auto&& visit) { visit(id, domain, context, rank, size); }
};

/// In the catalog: exchanges that are alike, and their sums. A later one replaces an earlier.
struct ExchangeKind {
  static constexpr RecordType kType = RecordType{101};
  uint32_t id = 0;
  uint32_t communicator = 0;
  uint32_t name = 0;
  TransferKind transfer = TransferKind::collective;
  /// The other side or the root, as a rank of the communicator; or kNoPeer.
  int32_t peer = kNoPeer;
  /// size_bucket() of the bytes.
  uint32_t size = 0;
  uint64_t count = 0;
  uint64_t bytes = 0;
  /// How long they were under way, and the part of that in which the rank had nothing else to do.
  Time time = 0;
  Time waited = 0;

  void fields(auto&& visit) {
    visit(id, communicator, name, transfer, peer, size, count, bytes, Duration{time},
          Duration{waited});
  }
};

/// From the end of one exchange to the end of the next, or the sum of several such. The rank works
/// first, and then waits.
struct Round {
  /// The kinds of the two.
  uint32_t after = 0;
  uint32_t kind = 0;
  uint32_t count = 0;
  Time work = 0;
  Time wait = 0;
  /// In `Rounds`: the time of those that were left out before it.
  Time hole = 0;

  void fields(auto&& visit) {
    visit(after, kind, count, Duration{work}, Duration{wait}, Duration{hole});
  }
};

/// A track is what the rank's work runs on: a GPU by its number, or this.
inline constexpr uint32_t kHostTrack = 255;

/// In the timeline: the rounds that hold a tick. They are to a track what `Snapshots` are to a
/// thread.
struct Rounds {
  static constexpr RecordType kType = RecordType{102};
  uint32_t track = 0;
  /// Where the first one's hole begins.
  Time origin = 0;
  uint32_t sparseness = 0;
  List<Round, 64> rounds;

  void fields(auto&& visit) { visit(track, Instant{origin}, sparseness, rounds); }
};

/// In the timeline: all rounds of a stretch of about kSliceNs, summed by their kinds.
struct RoundSums {
  static constexpr RecordType kType = RecordType{103};
  uint32_t track = 0;
  Time begin = 0;
  Time end = 0;
  List<Round, 32> sums;

  void fields(auto&& visit) { visit(track, Instant{begin}, Instant{end}, sums); }
};

}  // namespace lagline::format
