#include "probes/mpi/channels.h"

namespace lagline::mpi {

Channels channels;

void open_channels(int world_size) {
  constexpr size_t kMostLanes = 256;
  constexpr size_t kBytesPerLane = 2 * sizeof *channels.counters;
  constexpr size_t kBudgetBytes = 1 << 20;
  size_t lanes = kMostLanes;
  while (lanes > 1 && world_size * lanes * kBytesPerLane > kBudgetBytes) lanes /= 2;
  recorder::open_ledger(false);
  channels.lanes = lanes;
  channels.counters =
      static_cast<std::atomic<uint32_t>*>(recorder::reserve(world_size * lanes * kBytesPerLane));
}

}  // namespace lagline::mpi
