// The list of extensions.
#include "analysis/domains/gpu/gpu_extension.h"
#include "analysis/domains/hangs/stand_extension.h"
#include "analysis/domains/io/io_extension.h"
#include "analysis/domains/kokkos/kokkos_extension.h"
#include "analysis/domains/kokkos/memory_extension.h"
#include "analysis/domains/overhead/overhead_extension.h"
#include "analysis/domains/python/python_places.h"
#include "analysis/domains/regions/region_extension.h"
#include "analysis/domains/samples/counter_extension.h"
#include "analysis/domains/samples/edge_functions.h"
#include "analysis/domains/samples/sample_extension.h"
#include "analysis/domains/samples/sample_places.h"
#include "analysis/domains/setup/setup_extension.h"
#include "analysis/domains/steps/step_extension.h"
#include "analysis/domains/threads/openmp_extension.h"
#include "analysis/reduce/extension.h"

namespace lagline::analysis {

std::vector<std::unique_ptr<Extension>> make_extensions() {
  std::vector<std::unique_ptr<Extension>> extensions;
  extensions.push_back(make_step_extension());
  extensions.push_back(make_gpu_extension());
  extensions.push_back(make_kokkos_extension());
  extensions.push_back(make_region_extension());
  extensions.push_back(make_memory_extension());
  extensions.push_back(make_openmp_extension());
  extensions.push_back(make_io_extension());
  extensions.push_back(make_sample_extension());
  extensions.push_back(make_counter_extension());
  extensions.push_back(make_overhead_extension());
  extensions.push_back(make_stand_extension());
  extensions.push_back(make_setup_extension());
  return extensions;
}

void complete_names(format::Catalog& catalog, const format::SymbolTable& symbols) {
  name_parallel_regions(catalog, symbols);
}

void conclude_extensions(Result& result, const Options& options) {
  conclude_gpu(result, options);
  result.regions.conclude();
  conclude_openmp(result);
  conclude_samples(result);
  name_edges_by_samples(result);
  conclude_setup(result);
  conclude_python(result);
  conclude_steps(result);
  conclude_io(result);
  conclude_overhead(result);
  conclude_hang(result);
}

RefinedPlace ask_domains(const Result& result, const PlaceQuery& query) {
  return with_files(refine_place(result, query), result.io, query);
}

}  // namespace lagline::analysis
