#include "format/launcher.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "format/hash.h"
#include "format/layout.h"

namespace lagline::format {
namespace {

constexpr int kMaxAncestors = 32;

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
  char stat[1024];
  int32_t pid = getppid();
  for (int i = 0; i < kMaxAncestors && was_started_with(pid, rank_variable); ++i) {
    pid = read_process_stat(pid, stat).parent();
  }
  return pid;
}

/// The nearest ancestor with this name, or 0.
int32_t ancestor_named(std::string_view name) {
  char buffer[1024];
  int32_t pid = getppid();
  for (int i = 0; i < kMaxAncestors && pid > 1; ++i) {
    const ProcStat stat = read_process_stat(pid, buffer);
    if (stat.name() == name) return pid;
    pid = stat.parent();
  }
  return 0;
}

/// MPICH's launcher puts no job id in the environment, but gives the proxy on every host the same
/// address to call back. Intel's has an id and no such address. A proxy that srun has started has a
/// PMI_RANK of its own.
JobKey hydra_step() {
  const int32_t named = ancestor_named("hydra_pmi_proxy");
  const int32_t proxy = named != 0 ? named : launcher_pid("PMI_RANK");
  char buffer[2048];
  const std::string_view words = read_start(Text<40>("/proc/%d/cmdline", proxy).c_str(), buffer);
  using namespace std::string_view_literals;
  const std::string_view port = before(after(words, "--control-port\0"sv), '\0');
  if (port.empty() && is_set("I_MPI_HYDRA_UUID"))
    return JobKey("intel:%s", variable("I_MPI_HYDRA_UUID"));
  if (port.empty() && is_set(kForwardedByVariable))
    return JobKey("hydra:%s", variable(kForwardedByVariable));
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

/// A shell with job control gives each command a process group. A task leads its own session.
bool was_typed_at_prompt() {
  char buffer[1024];
  const ProcStat self = read_process_stat(getpid(), buffer);
  return self.has_terminal() && self.group() != self.session();
}

bool in_slurm_step() {
  // A batch script and an interactive shell have step ids near the top of the range.
  constexpr int64_t kFirstSpecialStep = 0xFFFFFFF0;
  return is_set("SLURM_PROCID") && is_set("SLURM_STEP_ID") &&
         number_at(variable("SLURM_STEP_ID")) < kFirstSpecialStep;
}

Launcher slurm_task() {
  // Job ids are used again, and by other clusters on the same file system. srun's port differs.
  const int32_t tasks = number_in("SLURM_STEP_NUM_TASKS");
  return {number_in("SLURM_PROCID"), tasks > 0 ? tasks : number_in("SLURM_NTASKS"),
          JobKey("%s%s.%s:%d:%s", kSlurmStep, variable("SLURM_JOB_ID"), variable("SLURM_STEP_ID"),
                 number_in("SLURM_RESTART_COUNT"), variable("SLURM_SRUN_COMM_PORT")),
          rank_in("SLURM_LOCALID")};
}

/// A job's id is unique only within its instance of Flux.
Launcher flux_task() {
  const char* path =
      variable(is_set("FLUX_JOB_ID_PATH") ? "FLUX_JOB_ID_PATH" : "FLUX_ENCLOSING_ID");
  return {number_in("FLUX_TASK_RANK"), number_in("FLUX_JOB_SIZE"),
          JobKey("flux:%s:%s", variable("FLUX_JOB_ID"), path), rank_in("FLUX_TASK_LOCAL_ID")};
}

/// With PMIx, no variable has the job's size. The head of PALS's file for the MPI library does.
int32_t pals_size() {
  struct Head {
    int32_t version;
    uint64_t total_bytes;
    uint64_t profiles_and_commands[6];
    uint64_t rank_bytes;
    uint64_t ranks_at;
    int32_t ranks;
  } head{};
  if (is_set("PMI_SIZE")) return number_in("PMI_SIZE");
  char buffer[2 * sizeof head];
  if (read_start(variable("PALS_APINFO"), buffer).size() < sizeof head) return 0;
  std::memcpy(&head, buffer, sizeof head);
  const bool is_sound = head.ranks > number_in("PALS_RANKID") && head.rank_bytes > 0 &&
                        head.ranks_at + head.ranks * head.rank_bytes <= head.total_bytes;
  return is_sound ? head.ranks : 0;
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
  // LSF's jsrun numbers its launches within the job. It sets Open MPI's variables too.
  if (is_set("JSM_NAMESPACE_RANK") && !is_set("OMPI_MCA_orte_precondition_transports")) {
    return {number_in("JSM_NAMESPACE_RANK"), number_in("JSM_NAMESPACE_SIZE"),
            JobKey("jsm:%s:%s", variable("LSB_JOBID"), variable("PMIX_NAMESPACE")),
            rank_in("JSM_NAMESPACE_LOCAL_RANK")};
  }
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
  // Flux and Slurm set PALS's variables for Cray's MPI. And each may be asked for a shell.
  const bool in_flux = is_set("FLUX_TASK_RANK") && is_set("FLUX_JOB_ID");
  if (in_flux || in_slurm_step()) {
    const Launcher task = in_flux ? flux_task() : slurm_task();
    if (was_typed_at_prompt()) return {};
    if (task.size != 1 || !is_set("PALS_DEPTH")) return task;
  }
  if (is_set("PALS_RANKID") && is_set("PALS_APID")) {
    return {number_in("PALS_RANKID"), pals_size(), JobKey("pals:%s", variable("PALS_APID")),
            rank_in("PALS_LOCAL_RANKID")};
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
