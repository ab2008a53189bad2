// The man page and the bash completion, made from the commands' own definitions.
#pragma once

#include <string>

#include "cli/command.h"

namespace lagline::cli {

/// What follows the options of a command that runs another.
inline constexpr const char* kTrailingWords = "-- COMMAND...";

std::string man_page(const std::vector<CommandEntry>& commands);
std::string bash_completion(const std::vector<CommandEntry>& commands);

}  // namespace lagline::cli
