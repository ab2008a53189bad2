// Theoretical occupancy: how many blocks of a launch fit on one multiprocessor.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace lagline::fatbin {

struct Launch {
  uint32_t threads_per_block = 0;
  uint32_t registers_per_thread = 0;
  /// Static plus dynamic, without the driver's reserve. CUPTI's two figures add up to this; from
  /// a cubin, take `shared_bytes - reserved_shared_bytes`.
  uint64_t shared_bytes = 0;
  uint32_t barriers = 1;
};

enum class Limit { kWarps, kRegisters, kSharedMemory, kBlocks, kBarriers };

struct Occupancy {
  /// Per multiprocessor; 0 if the launch cannot run.
  uint32_t blocks = 0;
  uint32_t warps = 0;
  uint32_t max_warps = 0;
  /// What stops another block from fitting; the first of `Limit` if several do.
  Limit limit = Limit::kWarps;

  double fraction() const { return static_cast<double>(warps) / max_warps; }
};

/// With as much shared memory carved out of the L1 cache as the GPU allows. Nothing for an
/// unknown `sm` or an empty block.
std::optional<Occupancy> theoretical_occupancy(const Launch& launch, unsigned sm);

std::string_view to_string(Limit limit);

}  // namespace lagline::fatbin
