// File I/O in the text and in JSON.
#pragma once

#include "analysis/result.h"
#include "report/json_writer.h"
#include "report/text_writer.h"

namespace lagline::report {

/// One line, if some files took a good part of the run.
void write_io_summary(const analysis::Result& result, TextWriter& out);
void write_io_section(const analysis::IoProfile& io, TextWriter& out);
void write_io_keys(const analysis::IoProfile& io, JsonWriter& json);

}  // namespace lagline::report
