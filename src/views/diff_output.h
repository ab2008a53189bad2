// The comparison of two runs as text and as JSON. docs/diff.md describes both.
#pragma once

#include <cstdio>

#include "analysis/derived/diff.h"

namespace lagline::views {

void write_diff_text(const analysis::Diff& diff, std::FILE* out, bool all_rows);
void write_diff_json(const analysis::Diff& diff, std::FILE* out);

}  // namespace lagline::views
