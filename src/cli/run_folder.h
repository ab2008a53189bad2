// Chooses and claims the folder that a job records into.
#pragma once

#include <filesystem>
#include <stdexcept>

#include "format/launcher.h"

namespace lagline::cli {

/// The disk, not the user, is at fault: the job should run all the same, unrecorded.
struct DiskUnusable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Makes the folder `wanted` or joins it, if it is this job's. If `wanted` is empty, picks a name
/// in the working directory on which all ranks of the job agree. Never touches another job's run.
std::filesystem::path claim_run_folder(const std::string& wanted, const std::string& program,
                                       const format::Launcher& launcher);

/// Whether other copies of `lagline run` record the same job.
inline bool is_one_of_several(const format::Launcher& launcher) {
  return launcher.rank >= 0 && launcher.size != 1;
}

}  // namespace lagline::cli
