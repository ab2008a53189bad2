// The GPUs that a process uses, in its live mapping, so that its observer can witness them.
#pragma once

#include <atomic>

#include "format/gpu_records.h"

namespace lagline::format {

struct LiveGpus {
  /// A bit for each device whose `uuids` entry is whole.
  std::atomic<uint32_t> in_use;
  /// As NVML spells them.
  char uuids[kMaxGpuDevices][48];
};

}  // namespace lagline::format
