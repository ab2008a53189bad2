// The few facts of omp-tools.h that the probe needs. The OpenMP standard fixes them.
#pragma once

#include <cstdint>

namespace lagline::openmp::ompt {

union Data {
  uint64_t value;
  const void* pointer;
};

struct Frame {
  Data exit_frame;
  Data enter_frame;
};

using Lookup = void* (*)(const char* name);
using SetCallback = int (*)(int event, void* callback);

struct Tool {
  int (*initialize)(Lookup lookup, int initial_device, Data* tool);
  void (*finalize)(Data* tool);
  Data data;
};
using StartTool = Tool* (*)(unsigned version, const char* runtime);

enum Event {
  kParallelBegin = 3,
  kTaskCreate = 5,
  kTaskSchedule = 6,
  kImplicitTask = 7,
  kSyncRegionWait = 16,
};

enum SyncRegion {
  /// Before OpenMP 5.1, the end of a region or of a worksharing construct.
  kImplicitBarrier = 2,
  kTaskwait = 5,
  kTaskgroup = 6,
  kBarrierOfParallel = 9,
};

inline constexpr int kSetAlways = 5;
inline constexpr int kScopeBegin = 1;
inline constexpr int kInitialTask = 0x1;
inline constexpr int kTaskwaitTask = 0x10;
inline constexpr int kTaskwaitComplete = 8;
inline constexpr int kLeague = 0x40000000;

}  // namespace lagline::openmp::ompt
