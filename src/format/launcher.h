// What the launcher that started this process says about it, through the environment.
#pragma once

#include "format/system_files.h"

namespace lagline::format {

using JobKey = Text<400>;

/// Begins the steps that a later launch may have too, such as torchrun's on several hosts.
inline constexpr char kRecurringStep[] = "torchrun-hosts:";
/// One of those: ranks that have only RANK and WORLD_SIZE, as under DeepSpeed.
inline constexpr char kPlainStep[] = "torchrun-hosts:plain:";
inline constexpr char kSlurmStep[] = "slurm:";

struct Launcher {
  /// -1 without a launcher.
  int32_t rank = -1;
  int32_t size = 0;
  /// The same for all ranks of one launch and different for every other. Empty without a launcher.
  JobKey step;
  /// Among the ranks on this host. -1 if the launcher does not say.
  int32_t local_rank = -1;
};

/// Where launchers nest, as with mpirun inside a Slurm step, this is the innermost.
Launcher find_launcher();

/// Decides who may share a run folder: the ranks of one launch, or else this process alone.
JobKey job_key(const Launcher& launcher);

/// Eight hex digits for a job, from which all its ranks make the same folder name.
Text<12> short_job_name(const JobKey& key);

}  // namespace lagline::format
