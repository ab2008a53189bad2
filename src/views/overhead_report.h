// Lagline's estimate of its own overhead, in the reports.
#pragma once

#include "analysis/model/result.h"
#include "views/json_writer.h"
#include "views/text_writer.h"

namespace lagline::views {

/// "0.3%", or ">2%" if part of the cost cannot be seen. Empty if there is no estimate.
std::string overhead_text(const analysis::Result& result);

void write_overhead_section(const analysis::Result& result, TextWriter& out);
void write_overhead_keys(const analysis::Result& result, JsonWriter& json);

}  // namespace lagline::views
