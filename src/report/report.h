// The reports of a result. docs/report.md and docs/json.md describe them.
#pragma once

#include <cstdio>

#include "analysis/result.h"

namespace lagline::report {

/// The first screen: the verdict, and the next command to type.
void write_summary(const analysis::Result& result, std::FILE* out);
/// The verdict, then the profile. Tables are cut to their first rows unless `all_rows` is given.
void write_text(const analysis::Result& result, std::FILE* out, bool all_rows = false);
void write_json(const analysis::Result& result, std::FILE* out);

}  // namespace lagline::report
