// One process's profile, from its exact totals.
#pragma once

#include "analysis/reduce/classes.h"
#include "analysis/reduce/process.h"

namespace lagline::analysis {

/// Fills in the process's tables, its main thread and its coverage.
void add_totals(const format::Catalog& catalog, const Classes& classes, const Looks& looks,
                Process& process);

}  // namespace lagline::analysis
