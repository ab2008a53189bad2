// What can be told of a command before it runs.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace lagline::cli {

/// The executable file that a shell would run for this word.
std::optional<std::filesystem::path> find_program(const std::string& word);

/// The word that names the program under study, looking past launchers and their options.
std::string studied_program(const std::vector<std::string>& command);

/// Whether its loader is musl's, which would fail on our library and not start the program.
bool uses_musl(const std::filesystem::path& program);

/// Why the loader will not inject a library into this program, if it will not.
std::optional<std::string> injection_obstacle(const std::filesystem::path& program);

}  // namespace lagline::cli
