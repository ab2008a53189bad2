// Who waits for whom in a job that did not end normally, and why its run is not complete.
#pragma once

#include "analysis/reduce/process.h"
#include "analysis/reduce/slices.h"

namespace lagline::analysis {

bool is_member(const std::vector<format::GroupRange>& group, int64_t rank);
/// Those ranks that wait only for each other, directly or not, and are themselves waited for.
/// `waiting` has for each rank whom it awaits.
std::vector<int> ranks_in_rings(const std::map<int, const std::vector<int>*>& waiting);

/// For the ranks of one step: fills in whom their collectives wait for, and adds the ranks at which
/// all waiting ends to the result.
void find_awaited(const std::vector<Process*>& step, Result& result);

/// Why the run is not complete, and how well its clocks agree.
void add_problems(const std::vector<Process>& ranks, const format::Run& run, Result& result);

}  // namespace lagline::analysis
