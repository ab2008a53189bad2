// What a command needs in its environment in order to be recorded.
#pragma once

#include "cli/extensions.h"
#include "format/run.h"

namespace lagline::cli {

std::map<std::string, std::string> current_environment();

/// Puts the injected library before any others that are preloaded, so that it sees calls first.
void preload_guest(Launch& launch);

/// Names the run, and lists all that was set for the command, for a launcher to pass on.
void announce_run(Launch& launch, const std::filesystem::path& folder,
                  const format::Manifest& manifest);

}  // namespace lagline::cli
