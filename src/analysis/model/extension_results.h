// What the extensions add to a result: one member for each.
#pragma once

#include "analysis/model/exchange_profile.h"
#include "analysis/model/gpu_profile.h"
#include "analysis/model/hang.h"
#include "analysis/model/io_profile.h"
#include "analysis/model/kokkos_profile.h"
#include "analysis/model/memory_profile.h"
#include "analysis/model/openmp_profile.h"
#include "analysis/model/overhead_profile.h"
#include "analysis/model/python_profile.h"
#include "analysis/model/region_tree.h"
#include "analysis/model/sample_profile.h"
#include "analysis/model/setup.h"
#include "format/host_clock.h"

namespace lagline::analysis {

struct ExtensionResults {
  format::RunClocks clocks;
  GpuProfile gpu;
  std::vector<Communicator> communicators;
  /// Most bytes first.
  std::vector<ExchangeUse> exchanges;
  KokkosProfile kokkos;
  RegionTree regions;
  /// Most time first.
  std::vector<ParallelRegion> parallel_regions;
  std::vector<SpaceUse> memory;
  SampleProfile samples;
  PythonProfile python;
  std::vector<ClassCounts> class_counts;
  IoProfile io;
  Overhead overhead;
  Standstill standstill;
  Setup setup;
};

}  // namespace lagline::analysis
