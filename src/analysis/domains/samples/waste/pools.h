// Threads or processes that run the same code and never meet, as in a pool of workers. Some may run
// out of tasks while another still has a long one.
#pragma once

#include "analysis/model/result.h"

namespace lagline::analysis {

/// For a job of one rank, or without a launcher. Needs all other findings, since it stands back
/// for those that explain idle workers too.
std::optional<Finding> find_uneven_pool(const Result& result);

}  // namespace lagline::analysis
