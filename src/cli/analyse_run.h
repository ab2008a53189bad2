// The analysis of a run, as commands want it.
#pragma once

#include <string>

#include "analysis/analyse.h"

namespace lagline::cli {

/// Long work shows its progress if standard error is a terminal.
analysis::Result analyse_with_progress(const format::Run& run, analysis::Options options,
                                       const std::string& activity = "reading the run");

/// The same for a run, its copies and its pack.
uint64_t identity_of_run(const format::Run& run);

/// Opens the run first.
analysis::Result analyse_run(const std::string& folder, const analysis::Options& options = {});

/// Says on standard error what the run lacks, for output that has no place for it.
void warn_if_incomplete(const analysis::Result& result);

/// For `Options::stage_done`: prints each stage's wall and CPU time on standard error.
std::function<void(std::string_view)> stage_printer();

}  // namespace lagline::cli
