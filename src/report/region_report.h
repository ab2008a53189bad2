// The tree of regions in the reports.
#pragma once

#include "analysis/result.h"
#include "report/json_writer.h"
#include "report/text_writer.h"

namespace lagline::report {

void write_region_section(const analysis::Result& result, TextWriter& out);
/// The key `regions`.
void write_region_keys(const analysis::RegionTree& tree, JsonWriter& json);

}  // namespace lagline::report
