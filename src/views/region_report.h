// The tree of regions in the reports.
#pragma once

#include "analysis/model/result.h"
#include "views/json_writer.h"
#include "views/text_writer.h"

namespace lagline::views {

void write_region_section(const analysis::Result& result, TextWriter& out);
/// The key `regions`.
void write_region_keys(const analysis::RegionTree& tree, JsonWriter& json);

}  // namespace lagline::views
