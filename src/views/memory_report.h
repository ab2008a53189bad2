// Memory spaces and their views in the reports.
#pragma once

#include "analysis/model/result.h"
#include "views/json_writer.h"
#include "views/text_writer.h"

namespace lagline::views {

void write_memory_sections(const analysis::Result& result, TextWriter& out);
/// The key `memory`.
void write_memory_keys(const std::vector<analysis::SpaceUse>& memory, JsonWriter& json);

}  // namespace lagline::views
