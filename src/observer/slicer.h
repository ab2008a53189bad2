// Turns the growth of the cells into slices, within a fixed number of bytes.
#pragma once

#include <vector>

#include "format/beats.h"
#include "format/scribe.h"

namespace lagline::observer {

class Slicer {
 public:
  Slicer(const format::Live& live, format::Scribe& scribe) : live_(live), scribe_(scribe) {}

  /// Adds what the thread has finished since its last slice, in about `budget_bytes`.
  void slice(uint32_t thread, size_t budget_bytes);
  /// What the first thread's last slice added besides, to tell when its loops came round.
  size_t beat_bytes() const { return beat_bytes_; }
  /// Leaves out all steps so far, of which another observer has written most.
  void skip_to_present();

 private:
  struct Growth {
    uint32_t cell;
    format::Sums sums;
  };
  struct Peer {
    int32_t peer;
    format::Time time;
  };
  struct ThreadSlices {
    std::vector<uint32_t> cells;
    format::Time end = 0;
  };

  void find_new_cells();
  /// Fills `growth_` and `peers_`, and returns the slice that they make.
  format::Slice collect_growth(uint32_t thread);
  format::SliceRow row_of(const Growth& growth, format::Time slice_time) const;
  void add_peer_waits(format::Encoder& out);
  void add_beats();

  const format::Live& live_;
  format::Scribe& scribe_;
  /// By cell.
  std::vector<format::Sums> seen_;
  std::vector<ThreadSlices> threads_;
  std::vector<Growth> growth_;
  std::vector<Peer> peers_;
  format::BeatChooser beat_chooser_;
  size_t beat_bytes_ = 0;
};

}  // namespace lagline::observer
