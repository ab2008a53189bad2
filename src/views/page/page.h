// The report as one HTML file that works offline. docs/page.md describes it.
#pragma once

#include <cstdio>

#include "analysis/model/result.h"

namespace lagline::views {

void write_page(analysis::Result result, std::FILE* out);

}  // namespace lagline::views
