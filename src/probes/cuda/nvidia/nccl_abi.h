// The few facts of NCCL's profiler plugins that the probe relies on. From version 4, in NCCL 2.27,
// a plugin hears of each communicator with this process's rank in it.
#pragma once

#include <cstdint>

namespace lagline::nvidia {

inline constexpr int kOldestNcclPlugin = 4;
inline constexpr int kNewestNcclPlugin = 6;

/// What the symbol ncclProfiler_vN names. Each function returns 0 for success.
struct NcclPlugin {
  const char* name;
  /// One of the two below.
  void* init;
  int (*start_event)(void* context, void** event, void* description);
  int (*stop_event)(void* event);
  int (*record_event_state)(void* event, int state, void* arguments);
  int (*finalize)(void* context);
};

using NcclInit4 = int(void** context, int* event_mask, const char* name, uint64_t hash, int hosts,
                      int ranks, int rank, void* log);
/// Also version 6's.
using NcclInit5 = int(void** context, uint64_t hash, int* event_mask, const char* name, int hosts,
                      int ranks, int rank, void* log);

}  // namespace lagline::nvidia
