// The analysis of a run, as commands want it.
#pragma once

#include <string>

#include "analysis/analyse.h"

namespace lagline::cli {

/// Opens the run and analyses it. Long work shows its progress if standard error is a terminal.
analysis::Result analyse_run(const std::string& folder, analysis::Options options = {});

/// For `Options::stage_done`: prints each stage's wall and CPU time on standard error.
std::function<void(std::string_view)> stage_printer();

}  // namespace lagline::cli
