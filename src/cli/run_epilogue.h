// What `lagline run` does once its command has ended, and the observer has written it.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "cli/job.h"
#include "cli/supervisor.h"

namespace lagline::cli {

/// Notes how the command ended, with any `obstacle` to seeing it, and saves the names of the code.
/// With `summary`, one copy of `lagline run` in the job then prints the first screen.
void finish_run(const std::filesystem::path& folder, const Job& job, const Ended& ended,
                const std::optional<std::string>& obstacle, bool summary);

}  // namespace lagline::cli
