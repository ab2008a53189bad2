// Estimates Lagline's own overhead. docs/overhead.md gives the method and how well it does.
#pragma once

#include "analysis/reduce/extension.h"

namespace lagline::analysis {

std::unique_ptr<Extension> make_overhead_extension();
void conclude_overhead(Result& result);

}  // namespace lagline::analysis
