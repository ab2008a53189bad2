// Turns the growth of the cells into slices, within a fixed number of bytes.
#pragma once

#include "format/drain.h"
#include "recorder/recording.h"

namespace lagline::recorder {

class Slicer {
 public:
  void start(Recording& recording) { recording_ = &recording; }

  /// Emits what the thread has finished since its last slice, in about `budget_bytes`.
  void slice(uint32_t thread, size_t budget_bytes);

  void add_new_cells(format::Drain& drain);
  /// Adds the totals that have changed since they were last added.
  void add_totals(format::Drain& drain);

 private:
  struct Seen {
    format::Sums sums;
    /// The count and the call time in the last Total.
    uint64_t written_count;
    Time written_call;
    /// The thread's previous cell.
    uint32_t earlier;
  };
  struct Growth {
    uint32_t cell;
    format::Sums sums;
  };
  struct Peer {
    int32_t peer;
    Time time;
  };

  void find_new_cells();
  size_t collect_growth(uint32_t thread, size_t& peer_count);
  format::SliceRow row_of(const Growth& growth, Time slice_time) const;
  void add_peer_waits(format::Encoder& out, size_t peer_count);

  Recording* recording_;
  uint32_t cells_found_;
  uint32_t cells_defined_;
  uint32_t latest_cell_[format::kMaxThreads];
  Time slice_end_[format::kMaxThreads];
  Seen seen_[format::kMaxCells];
  Growth growth_[format::kMaxCells];
  Peer peers_[format::kMaxCells];
};

}  // namespace lagline::recorder
