// The reports of a result. docs/report.md and docs/json.md describe them.
#pragma once

#include <cstdio>

#include "analysis/derived/graph.h"
#include "analysis/model/result.h"
#include "views/json_writer.h"

namespace lagline::views {

/// The first screen: the verdict, and the next command to type.
void write_summary(const analysis::Result& result, std::FILE* out);
/// The verdict, then the profile. Tables are cut to their first rows unless `all_rows` is given.
void write_text(const analysis::Result& result, std::FILE* out, bool all_rows = false);
void write_json(const analysis::Result& result, std::FILE* out);
/// The same document, as a value within another.
void write_document(const analysis::Result& result, JsonWriter& json);

void write_graph_dot(const analysis::Graph& graph, std::FILE* out);
void write_graph_json(const analysis::Graph& graph, std::FILE* out);

}  // namespace lagline::views
