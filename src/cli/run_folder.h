// Chooses and claims the folder that a job records into.
#pragma once

#include <stdexcept>

#include "cli/job.h"
#include "format/run.h"

namespace lagline::cli {

/// The disk, not the user, is at fault: the job should run all the same, unrecorded.
struct DiskUnusable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct ClaimedRun {
  std::filesystem::path folder;
  format::Manifest manifest;
};

/// Makes the folder `wanted` or joins it, if it is this job's. If `wanted` is empty, picks a name
/// in the working directory on which all ranks of the job agree. Never touches another job's run:
/// a job that was started again gets a folder beside its first.
ClaimedRun claim_run_folder(const std::string& wanted, const std::string& program, const Job& job);

/// Makes or joins a run's folder, and returns the manifest that is then in it. Throws if the folder
/// holds something else.
format::Manifest join_run_folder(const std::filesystem::path& folder,
                                 const format::Manifest& manifest);

}  // namespace lagline::cli
