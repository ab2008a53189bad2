#pragma once

#include <span>

#include "format/run.h"

namespace lagline::cli {

/// Opens a run and fills in the names that it lacks, where this host has the very same files.
format::Run load_run(const std::filesystem::path& folder);

/// The names that these processes of the run need and the run does not have.
format::SymbolTable resolve_missing_names(const format::Run& run,
                                          std::span<const std::filesystem::path> process_files);

}  // namespace lagline::cli
