// Kokkos's kernels, deep copies and metadata in the reports.
#pragma once

#include "analysis/model/result.h"
#include "views/json_writer.h"
#include "views/text_writer.h"

namespace lagline::views {

void write_kokkos_summary(const analysis::Result& result, TextWriter& out);
void write_kokkos_sections(const analysis::KokkosProfile& kokkos, TextWriter& out);
/// The keys `kokkos_labels`, `deep_copies` and `kokkos_metadata`.
void write_kokkos_keys(const analysis::KokkosProfile& kokkos, JsonWriter& json);

}  // namespace lagline::views
