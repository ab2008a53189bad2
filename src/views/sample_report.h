// Hot functions and the CPU's counters, as text and JSON.
#pragma once

#include "analysis/model/result.h"
#include "views/json_writer.h"
#include "views/text_writer.h"

namespace lagline::views {

void write_sample_summary(const analysis::Result& result, TextWriter& out);
void write_sample_sections(const analysis::Result& result, TextWriter& out);
void write_sample_keys(const analysis::Result& result, JsonWriter& json);

}  // namespace lagline::views
