// Sums a device's time into the stretches of format::GpuIdle.
#pragma once

#include "probes/cuda/probe.h"

namespace lagline::cuda {

/// It begins as zeroed memory.
class IdleLog {
 public:
  enum State : uint8_t { kOccupied, kStarved, kPageable, kSkipped, kUnseen };

  void set_device(uint32_t device) { record_.device = device; }
  /// Each must begin where the last has ended.
  void add(Time begin, Time end, State state);
  void write(Batch& batch);

 private:
  void close_stretch();

  format::GpuIdle record_;
  Time first_begin_;
  /// The open stretch.
  Time begin_;
  Time length_;
  Time idle_;
  Time skipped_;
  Time unseen_;
  Time shortest_;
};

}  // namespace lagline::cuda
