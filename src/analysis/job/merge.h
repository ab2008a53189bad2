// Joins the ranks' profiles into the job's.
#pragma once

#include "analysis/reduce/process.h"

namespace lagline::analysis {

/// Indices into `Result::sites`, by key.
using SiteIndex = std::unordered_map<uint64_t, size_t>;

/// Fills in the result's sites and edges.
SiteIndex merge_graph(const std::vector<Process>& ranks, Places& places, Result& result);

/// Moves the ranks' other tables into the result, with the time split, efficiency and coverage.
void merge_tables(std::vector<Process>& ranks, Result& result);

/// Adds each rank's calls, and then lets its extensions publish.
void publish_ranks(std::vector<Process>& ranks, Result& result);

/// Sorts the tables, sums equal rows and lists the domains that never appeared.
void settle_tables(Result& result);

}  // namespace lagline::analysis
