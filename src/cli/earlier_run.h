// What becomes of the run that a new job finds in its folder.
#pragma once

#include "cli/folder_lock.h"
#include "format/run.h"

namespace lagline::cli {

/// Whether the run's job may still write to it, on this host or another.
bool is_in_use(const format::Run& run, FolderLock& lock);

/// Moves an ended run to STEM.old-N, and returns that path. A folder is left with the manifest
/// `next` and with any files that are not the run's; a pack leaves nothing. Throws
/// std::system_error, and the run is then where it was.
std::filesystem::path move_aside(const format::Run& run, const std::filesystem::path& stem,
                                 const format::Manifest& next, FolderLock& lock);

}  // namespace lagline::cli
