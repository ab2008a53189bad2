// One process's profile, from its exact totals.
#pragma once

#include "analysis/reduce/classes.h"
#include "analysis/reduce/ending.h"
#include "analysis/reduce/process.h"

namespace lagline::analysis {

/// Fills in the process's tables, its main thread and its coverage.
void add_totals(const format::Catalog& catalog, const Classes& classes, const Looks& looks,
                const OpenCallTimes& open_calls, RunClock clock, ProcessPlaces& places,
                Process& process);

/// Whether a region of this name, begun in the region `outer`, lies within another of its own name.
/// It is then already part of that one's time.
bool is_recursion(const format::Catalog& catalog, const format::Name& name, uint32_t outer);

}  // namespace lagline::analysis
