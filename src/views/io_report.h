// File I/O in the text and in JSON.
#pragma once

#include "analysis/model/result.h"
#include "views/json_writer.h"
#include "views/text_writer.h"

namespace lagline::views {

/// One line, if some files took a good part of the run.
void write_io_summary(const analysis::Result& result, TextWriter& out);
void write_io_section(const analysis::IoProfile& io, TextWriter& out);
void write_io_keys(const analysis::IoProfile& io, JsonWriter& json);

}  // namespace lagline::views
