// Chooses and claims the folder that a job records into.
#pragma once

#include "cli/job.h"
#include "format/run.h"

namespace lagline::cli {

struct ClaimedRun {
  std::filesystem::path folder;
  format::Manifest manifest;
  /// If an earlier run was moved, or the folder is not the wanted one, the line that says so. Only
  /// the one `lagline run` of the job that did it has the line.
  std::string notice = {};
  /// A default folder is made only after the command has started.
  bool exists = true;
};

/// Makes the folder `wanted`, joins it if it is this job's, or takes it over from a job that has
/// ended. Failing that, claims one beside it. If `wanted` is empty, picks a name in the working
/// directory. All ranks of a job get the same folder. Throws if nothing can be written.
ClaimedRun claim_run_folder(const std::string& wanted, const std::string& program, const Job& job);

/// Makes or joins a run's folder, and returns the manifest that is then in it. Throws if the folder
/// holds something else.
format::Manifest join_run_folder(const std::filesystem::path& folder,
                                 const format::Manifest& manifest);

}  // namespace lagline::cli
