// The parts of the reports that show what the analysis's extensions found.
#pragma once

#include "analysis/model/result.h"
#include "views/json_writer.h"
#include "views/text_writer.h"

namespace lagline::views {

/// Lines of the first screen, below the time split. At most one or two for each extension.
void write_extension_summaries(const analysis::Result& result, TextWriter& out);
/// Sections of the full text, after the call sites.
void write_extension_sections(const analysis::Result& result, TextWriter& out);
/// Keys of the JSON document. `devices` and `files` must be among them.
void write_extension_keys(const analysis::Result& result, JsonWriter& json);

}  // namespace lagline::views
