// Lagline's estimate of its own overhead, in the reports.
#pragma once

#include "analysis/result.h"
#include "report/json_writer.h"
#include "report/text_writer.h"

namespace lagline::report {

/// "0.3%", or ">2%" if part of the cost cannot be seen. Empty if there is no estimate.
std::string overhead_text(const analysis::Result& result);

void write_overhead_section(const analysis::Result& result, TextWriter& out);
void write_overhead_keys(const analysis::Result& result, JsonWriter& json);

}  // namespace lagline::report
