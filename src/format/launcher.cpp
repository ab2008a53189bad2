#include "format/launcher.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>

#include "format/hash.h"

namespace lagline::format {
namespace {

const char* variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

bool is_set(const char* name) { return *variable(name) != '\0'; }
int32_t number_in(const char* name) { return number_at(variable(name)); }
int32_t rank_in(const char* name) { return is_set(name) ? number_in(name) : -1; }

JobKey process_key(int32_t pid) {
  char stat[1024];
  return JobKey("%s:%d:%llu", host_name().c_str(), pid,
                static_cast<unsigned long long>(read_process_stat(pid, stat).start_jiffies()));
}

bool was_started_with(int32_t pid, std::string_view name) {
  const int file = open_file(Text<40>("/proc/%d/environ", pid).c_str(), O_RDONLY);
  constexpr size_t kMismatch = SIZE_MAX;
  size_t matched = 0;
  bool found = false;
  char buffer[1024];
  for (long size = 0; !found && (size = syscall(SYS_read, file, buffer, sizeof buffer)) > 0;) {
    for (const char letter : std::string_view(buffer, size)) {
      found = found || (matched == name.size() && letter == '=');
      const bool continues = matched < name.size() && letter == name[matched];
      matched = letter == '\0' ? 0 : continues ? matched + 1 : kMismatch;
    }
  }
  close_file(file);
  return found;
}

/// The launcher's process is the nearest ancestor that has no rank itself: shells may lie between.
int32_t launcher_pid(const char* rank_variable) {
  constexpr int kMaxAncestors = 32;
  char stat[1024];
  int32_t pid = getppid();
  for (int i = 0; i < kMaxAncestors && was_started_with(pid, rank_variable); ++i) {
    pid = read_process_stat(pid, stat).parent();
  }
  return pid;
}

/// MPICH's launcher puts no job id in the environment, but gives the proxy on every host the same
/// address to call back.
JobKey hydra_step() {
  const int32_t proxy = launcher_pid("PMI_RANK");
  char buffer[2048];
  const std::string_view words = read_start(Text<40>("/proc/%d/cmdline", proxy).c_str(), buffer);
  using namespace std::string_view_literals;
  const std::string_view port = before(after(words, "--control-port\0"sv), '\0');
  if (port.empty() || number_in("MPI_LOCALNRANKS") == number_in("PMI_SIZE")) {
    return process_key(proxy);
  }
  return JobKey("hydra:%.*s", static_cast<int>(port.size()), port.data());
}

Launcher torchrun() {
  Launcher launcher{number_in("RANK"), number_in("WORLD_SIZE"), {}, rank_in("LOCAL_RANK")};
  // The run id is the same in every job unless the user sets it.
  if (number_in("LOCAL_WORLD_SIZE") == launcher.size) {
    launcher.step = JobKey("torchrun:%s:%s", process_key(launcher_pid("LOCAL_RANK")).c_str(),
                           variable("TORCHELASTIC_RESTART_COUNT"));
    return launcher;
  }
  // Each host counts only the restarts that it caused, so the count cannot be part of this.
  launcher.step = JobKey("%s%s:%s:%s:%d:%s", kRecurringStep, variable("TORCHELASTIC_RUN_ID"),
                         variable("MASTER_ADDR"), variable("MASTER_PORT"), launcher.size,
                         variable("SLURM_JOB_ID"));
  return launcher;
}

bool in_slurm_step() {
  // A batch script and an interactive shell have step ids near the top of the range.
  constexpr int64_t kFirstSpecialStep = 0xFFFFFFF0;
  return is_set("SLURM_PROCID") && is_set("SLURM_STEP_ID") &&
         number_at(variable("SLURM_STEP_ID")) < kFirstSpecialStep;
}

Launcher plain_ranks() {
  const int32_t rank = rank_in("RANK"), size = number_in("WORLD_SIZE");
  if (rank < 0 || rank >= size || size == 1) return {};
  return {rank, size,
          JobKey("%s%s:%s:%d:%s", kPlainStep, variable("MASTER_ADDR"), variable("MASTER_PORT"),
                 size, variable("SLURM_JOB_ID")),
          rank_in("LOCAL_RANK")};
}

Launcher launcher_of_tasks() {
  if (is_set("OMPI_COMM_WORLD_RANK")) {
    // Open MPI 4's namespace has 16 random bits; its transport key has 128.
    return {number_in("OMPI_COMM_WORLD_RANK"), number_in("OMPI_COMM_WORLD_SIZE"),
            JobKey("ompi:%s:%.8s", variable("PMIX_NAMESPACE"),
                   variable("OMPI_MCA_orte_precondition_transports")),
            rank_in("OMPI_COMM_WORLD_LOCAL_RANK")};
  }
  if (is_set("PMI_RANK") && is_set("MPI_LOCALRANKID")) {
    return {number_in("PMI_RANK"), number_in("PMI_SIZE"), hydra_step(), rank_in("MPI_LOCALRANKID")};
  }
  if (in_slurm_step()) {
    // Job ids are used again, and by other clusters on the same file system. srun's port differs.
    const int32_t tasks = number_in("SLURM_STEP_NUM_TASKS");
    return {number_in("SLURM_PROCID"), tasks > 0 ? tasks : number_in("SLURM_NTASKS"),
            JobKey("%s%s.%s:%d:%s", kSlurmStep, variable("SLURM_JOB_ID"), variable("SLURM_STEP_ID"),
                   number_in("SLURM_RESTART_COUNT"), variable("SLURM_SRUN_COMM_PORT")),
            rank_in("SLURM_LOCALID")};
  }
  if (is_set("PMIX_RANK")) {
    return {number_in("PMIX_RANK"), number_in("PMI_SIZE"),
            JobKey("pmix:%s", variable("PMIX_NAMESPACE"))};
  }
  if (is_set("PMI_RANK")) {
    return {number_in("PMI_RANK"), number_in("PMI_SIZE"), process_key(launcher_pid("PMI_RANK"))};
  }
  return {};
}

}  // namespace

Launcher find_launcher() {
  if (is_set("TORCHELASTIC_RUN_ID") && is_set("RANK")) return torchrun();
  const Launcher tasks = launcher_of_tasks();
  const Launcher plain = plain_ranks();
  // A script may copy a task's rank there. With more ranks than tasks, each task started several.
  return tasks.rank < 0 || (plain.size > tasks.size && plain.local_rank >= 0) ? plain : tasks;
}

JobKey job_key(const Launcher& launcher) {
  // A launch of one is often an interactive shell, in which each command is a job of its own.
  return launcher.rank >= 0 && launcher.size != 1 ? launcher.step : process_key(getpid());
}

Text<12> short_job_name(const JobKey& key) {
  return Text<12>("%08x", static_cast<uint32_t>(hash_text(key.view()) >> 32));
}

}  // namespace lagline::format
