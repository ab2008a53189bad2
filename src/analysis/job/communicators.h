// Joins the processes' places in NCCL's and Gloo's communicators into lists of members.
#pragma once

#include "analysis/reduce/process.h"

namespace lagline::analysis {

/// Processes that one task has spawned have no variables of their own. Their largest communicator
/// then numbers them, in the launcher's place.
void number_by_communicators(std::vector<Process>& processes);

/// Once the ranks are numbered: makes all peers world ranks, and fills the result's tables.
void join_communicators(std::vector<Process>& ranks, Result& result);

}  // namespace lagline::analysis
