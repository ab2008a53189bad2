// The report as one HTML file that works offline. docs/page.md describes it.
#pragma once

#include <cstdio>

#include "analysis/result.h"

namespace lagline::report {

void write_page(analysis::Result result, std::FILE* out);

}  // namespace lagline::report
