// Finds the runs in a folder.
#pragma once

#include <filesystem>
#include <vector>

namespace lagline::cli {

/// The folders and packs directly within it, oldest first; or itself, if it is a run. Throws
/// std::runtime_error if there is none.
std::vector<std::filesystem::path> runs_in(const std::filesystem::path& folder);

}  // namespace lagline::cli
