// Kokkos's kernels, deep copies and metadata in the reports.
#pragma once

#include "analysis/result.h"
#include "report/json_writer.h"
#include "report/text_writer.h"

namespace lagline::report {

void write_kokkos_summary(const analysis::Result& result, TextWriter& out);
void write_kokkos_sections(const analysis::KokkosProfile& kokkos, TextWriter& out);
/// The keys `kokkos_labels`, `deep_copies` and `kokkos_metadata`.
void write_kokkos_keys(const analysis::KokkosProfile& kokkos, JsonWriter& json);

}  // namespace lagline::report
