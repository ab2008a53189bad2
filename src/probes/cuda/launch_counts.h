// Counts untimed launches with no lock and no look at the kernel's name, which the ledger would
// need.
#pragma once

#include "probes/cuda/probe.h"

namespace lagline::cuda {

/// The launches of one kernel at one geometry, in one region, that the ledger has yet to hear of.
struct LaunchCount {
  std::atomic<uint64_t> key;
  std::atomic<uint32_t> pending;
  uint16_t region;
  /// 0 until it is ready for use.
  std::atomic<uint16_t> gpu_class;
};

/// Stands for a launch until any code is unloaded, after which addresses may mean other kernels.
uint64_t launch_key(const nvidia::ApiCallback& call, const nvidia::LaunchShape& shape,
                    uint32_t region);
void forget_launch_keys();

/// Null if there is none yet.
LaunchCount* find_launch_count(uint64_t key);
/// Does nothing if there is no room.
void add_launch_count(uint64_t key, uint32_t gpu_class, uint32_t region);
/// Moves the pending counts to the ledger.
void settle_launch_counts();

}  // namespace lagline::cuda
