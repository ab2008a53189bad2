// Reads all process files of a run, on all cores and on other hosts.
#pragma once

#include "analysis/reduce/process.h"

namespace lagline::analysis {

/// In the files' order. Files that cannot be read become a problem of the result; if that is all of
/// them, throws std::runtime_error.
std::vector<Process> read_processes(const format::Run& run, const Options& options, Places& places,
                                    Result& result);

}  // namespace lagline::analysis
