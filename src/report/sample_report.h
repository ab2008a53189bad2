// Hot functions and the CPU's counters, as text and JSON.
#pragma once

#include "analysis/result.h"
#include "report/json_writer.h"
#include "report/text_writer.h"

namespace lagline::report {

void write_sample_summary(const analysis::Result& result, TextWriter& out);
void write_sample_sections(const analysis::Result& result, TextWriter& out);
void write_sample_keys(const analysis::Result& result, JsonWriter& json);

}  // namespace lagline::report
