#include "views/sections.h"

#include "views/clock_report.h"
#include "views/gpu_report.h"
#include "views/io_report.h"
#include "views/kokkos_report.h"
#include "views/memory_report.h"
#include "views/overhead_report.h"
#include "views/region_report.h"
#include "views/sample_report.h"
#include "views/thread_report.h"

namespace lagline::views {

void write_extension_summaries(const analysis::Result& result, TextWriter& out) {
  write_sample_summary(result, out);
  write_io_summary(result, out);
  write_gpu_summary(result.gpu, out);
  write_kokkos_summary(result, out);
  write_clock_summary(result.clocks, out);
}

void write_extension_sections(const analysis::Result& result, TextWriter& out) {
  write_sample_sections(result, out);
  write_io_section(result.io, out);
  write_region_section(result, out);
  write_kokkos_sections(result.kokkos, out);
  write_memory_sections(result, out);
  write_gpu_sections(result.gpu, out);
  write_clock_section(result.clocks, out);
  write_overhead_section(result, out);
}

void write_extension_keys(const analysis::Result& result, JsonWriter& json) {
  write_gpu_keys(result.gpu, json);
  write_clock_keys(result.clocks, json);
  write_region_keys(result.regions, json);
  write_kokkos_keys(result.kokkos, json);
  write_memory_keys(result.memory, json);
  write_thread_keys(result, json);
  write_sample_keys(result, json);
  write_io_keys(result.io, json);
  write_overhead_keys(result, json);
}

}  // namespace lagline::views
