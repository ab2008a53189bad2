// Threads and OpenMP's parallel regions, as text and as JSON.
#pragma once

#include "analysis/model/result.h"
#include "views/json_writer.h"
#include "views/text_writer.h"

namespace lagline::views {

/// The most threads that did some work in one rank.
size_t most_busy_threads(const analysis::Result& result);
/// The share of their time in which the busy threads did not wait, if a rank has several.
std::optional<double> working_share_of_threads(const analysis::Result& result);

void write_thread_sections(const analysis::Result& result, TextWriter& out);
void write_thread_keys(const analysis::Result& result, JsonWriter& json);
void write_thread_names(std::string_view key, const std::vector<analysis::ThreadName>& threads,
                        JsonWriter& json);

}  // namespace lagline::views
