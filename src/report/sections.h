// The parts of the reports that show what the analysis's extensions found.
#pragma once

#include "analysis/result.h"
#include "report/json_writer.h"
#include "report/text_writer.h"

namespace lagline::report {

/// Lines of the first screen, below the time split. At most one or two for each extension.
void write_extension_summaries(const analysis::Result& result, TextWriter& out);
/// Sections of the full text, after the call sites.
void write_extension_sections(const analysis::Result& result, TextWriter& out);
/// Keys of the JSON document. `devices` and `files` must be among them.
void write_extension_keys(const analysis::Result& result, JsonWriter& json);

}  // namespace lagline::report
