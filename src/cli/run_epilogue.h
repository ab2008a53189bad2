// What `lagline run` does once its command has ended.
#pragma once

#include "cli/exit_watcher.h"
#include "cli/run_folder.h"
#include "cli/supervisor.h"

namespace lagline::cli {

/// Salvages what killed processes left, notes how the command ended, and saves the names of the
/// code. With `summary`, one copy of `lagline run` in the job then prints the first screen.
void finish_run(const ClaimedRun& claimed, const Job& job, const Ended& ended, Exits exits,
                bool summary);

}  // namespace lagline::cli
