// The names of a run's files, and the variables that carry settings to the injected library.
#pragma once

namespace lagline::format {

inline constexpr char kManifestFile[] = "lagline-run.txt";
/// Takes the version, the job, the program and the start. The job and program hold no newline.
inline constexpr char kManifestText[] = "lagline-run %d\njob %s\nprogram %s\nstart-unix-ns %lld\n";
inline constexpr char kProcessSuffix[] = ".process";
inline constexpr char kSymbolSuffix[] = ".names";
inline constexpr char kCommandFile[] = "command.exit";

/// The run's folder, as an absolute path.
inline constexpr char kRunVariable[] = "LAGLINE_RUN";
inline constexpr char kTraceVariable[] = "LAGLINE_TRACE";
/// Sources to leave off, separated by commas.
inline constexpr char kDisableVariable[] = "LAGLINE_DISABLE";

}  // namespace lagline::format
