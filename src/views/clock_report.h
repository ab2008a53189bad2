// The hosts' clocks: how far apart they were, and how well they are aligned.
#pragma once

#include "format/host_clock.h"
#include "views/json_writer.h"
#include "views/text_writer.h"

namespace lagline::views {

void write_clock_summary(const format::RunClocks& clocks, TextWriter& out);
void write_clock_section(const format::RunClocks& clocks, TextWriter& out);
void write_clock_keys(const format::RunClocks& clocks, JsonWriter& json);

}  // namespace lagline::views
