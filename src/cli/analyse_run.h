// The analysis of a run, as commands want it.
#pragma once

#include <string>

#include "analysis/analyse.h"

namespace lagline::cli {

/// Opens the run and analyses it. Long work shows its progress if standard error is a terminal.
analysis::Result analyse_run(const std::string& folder, analysis::Options options = {});

}  // namespace lagline::cli
