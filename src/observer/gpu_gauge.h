// Asks NVML what happens to one GPU, as one process that uses it sees that.
#pragma once

#include <string>

#include "format/gpu_records.h"
#include "probes/cuda/nvidia/libraries.h"

namespace lagline::observer {

struct GpuReading {
  /// Its `neighbour` is not set.
  format::GpuWitness witness;
  std::string neighbour;
};

class GpuGauge {
 public:
  /// `pid` is the process's number as the observer knows it, or 0.
  GpuGauge(const nvidia::Nvml& nvml, nvidia::Nvml::Device handle, uint32_t device, int32_t pid);

  /// `now` is on the process's clock.
  GpuReading read(format::Time now);

 private:
  void ask_neighbours(format::GpuWitness& witness);
  void ask_neighbour_use(format::GpuWitness& witness);

  const nvidia::Nvml& nvml_;
  nvidia::Nvml::Device handle_;
  /// The same, unless that is a MIG instance. Those share their GPU's clock.
  nvidia::Nvml::Device whole_;
  uint32_t device_;
  uint32_t pid_;
  /// As NVML numbers processes, which in a container is not as the observer does. 0 while unknown.
  uint32_t nvml_pid_ = 0;
  int64_t use_asked_ns_ = 0;
  uint64_t use_seen_until_us_ = 0;
};

}  // namespace lagline::observer
