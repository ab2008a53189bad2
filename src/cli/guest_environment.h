// What a command needs in its environment in order to be recorded.
#pragma once

#include "cli/extensions.h"

namespace lagline::cli {

std::map<std::string, std::string> current_environment();

/// Puts the injected library before any others that are preloaded, so that it sees calls first.
void preload_guest(Launch& launch);

}  // namespace lagline::cli
