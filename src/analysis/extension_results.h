// What the extensions add to a result: one member for each.
#pragma once

#include "analysis/gpu_profile.h"
#include "analysis/io_profile.h"
#include "analysis/kokkos_profile.h"
#include "analysis/memory_profile.h"
#include "analysis/openmp_profile.h"
#include "analysis/overhead_profile.h"
#include "analysis/region_tree.h"
#include "analysis/sample_profile.h"
#include "format/host_clock.h"

namespace lagline::analysis {

struct ExtensionResults {
  format::RunClocks clocks;
  GpuProfile gpu;
  KokkosProfile kokkos;
  RegionTree regions;
  /// Most time first.
  std::vector<ParallelRegion> parallel_regions;
  std::vector<SpaceUse> memory;
  SampleProfile samples;
  std::vector<ClassCounts> class_counts;
  IoProfile io;
  Overhead overhead;
};

}  // namespace lagline::analysis
