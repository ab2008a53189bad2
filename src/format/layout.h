// The names of a run's files, and the variables that carry settings to the injected library.
#pragma once

namespace lagline::format {

inline constexpr char kManifestFile[] = "lagline-run.txt";
/// Begins the name of a file that is still being written.
inline constexpr char kDraftPrefix[] = ".lagline-draft-";
inline constexpr char kProcessSuffix[] = ".process";
inline constexpr char kSymbolSuffix[] = ".names";
inline constexpr char kCommandFile[] = "command.exit";

/// The run's folder, as an absolute path.
inline constexpr char kRunVariable[] = "LAGLINE_RUN";
inline constexpr char kTraceVariable[] = "LAGLINE_TRACE";
/// The size in bytes at which a process's trace stops.
inline constexpr char kMaxSizeVariable[] = "LAGLINE_MAX_SIZE";
/// Sources to leave off, separated by commas.
inline constexpr char kDisableVariable[] = "LAGLINE_DISABLE";

}  // namespace lagline::format
