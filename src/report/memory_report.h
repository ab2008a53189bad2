// Memory spaces and their views in the reports.
#pragma once

#include "analysis/result.h"
#include "report/json_writer.h"
#include "report/text_writer.h"

namespace lagline::report {

void write_memory_sections(const analysis::Result& result, TextWriter& out);
/// The key `memory`.
void write_memory_keys(const std::vector<analysis::SpaceUse>& memory, JsonWriter& json);

}  // namespace lagline::report
