// One process's use of its GPUs, with every id resolved. It is small enough to keep for each rank.
#pragma once

#include "analysis/domains/gpu/gpu_catalog.h"
#include "analysis/domains/gpu/gpu_timeline.h"
#include "analysis/reduce/extension.h"

namespace lagline::analysis {

/// Ranks are filled in when it is published.
struct GpuProcessProfile {
  std::vector<GpuUse> devices;
  std::vector<GpuKernel> kernels;
  /// Kernels, copies and memsets.
  std::vector<Call> calls;
  /// The device's time under each Kokkos kernel's label.
  std::map<std::string, GpuSums> kokkos_kernels;
  std::vector<LaunchPath> launches;
};

/// By class id.
std::vector<GpuClassFacts> gpu_class_facts(const GpuCatalog& gpu);
/// The launch's call site, labelled with its Kokkos kernel or else the class's own name.
Where where_of_gpu_class(const GpuCatalog& gpu, uint32_t gpu_class, ProcessContext& process);

/// `gpu.devices` must hold their times already.
GpuProcessProfile summarise_gpu_process(const GpuCatalog& gpu, ProcessContext& process);

}  // namespace lagline::analysis
