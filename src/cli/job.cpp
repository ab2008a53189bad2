#include "cli/job.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "cli/roll_call.h"
#include "format/launcher.h"

namespace lagline::cli {
namespace {

/// The options that stand between torchrun and its script, with dashes for underscores. It takes
/// the others from PET_ variables. Empty for another command.
std::map<std::string, std::string> torchrun_options(const std::vector<std::string>& command) {
  auto word = std::find_if(command.begin(), command.end(), [](const std::string& each) {
    return std::filesystem::path(each).filename() == "torchrun" ||
           each == "torch.distributed.run" || each == "torch.distributed.launch";
  });
  std::map<std::string, std::string> options;
  if (word == command.end()) return options;
  for (const auto& [option, variable] : {std::pair("--nnodes", "PET_NNODES"),
                                         {"--node-rank", "PET_NODE_RANK"},
                                         {"--rdzv-id", "PET_RDZV_ID"},
                                         {"--rdzv-endpoint", "PET_RDZV_ENDPOINT"},
                                         {"--master-addr", "PET_MASTER_ADDR"},
                                         {"--master-port", "PET_MASTER_PORT"}}) {
    const char* value = std::getenv(variable);
    options[option] = value != nullptr ? value : "";
  }
  for (++word; word != command.end() && word->starts_with('-');) {
    std::string name(format::before(*word, '='));
    std::string value(format::after(*word, "="));
    std::replace(name.begin(), name.end(), '_', '-');
    const bool is_flag = name == "--standalone" || name == "--no-python" || name == "-m" ||
                         name == "--module" || name == "--run-path" || name == "--use-env";
    if (++word != command.end() && value.empty() && !is_flag) value = *word++;
    options[name] = value;
  }
  return options;
}

/// The user starts torchrun on each host, and each is told where they all meet.
void join_torchrun_hosts(const std::vector<std::string>& command, Job& job) {
  std::map<std::string, std::string> options = torchrun_options(command);
  const std::string& nodes = options["--nnodes"];
  if (nodes.empty() || nodes == "1" || nodes == "1:1") return;
  const std::string& node_rank = options["--node-rank"];
  job.key = format::JobKey("torchrun-agents:%s:%s:%s:%s", options["--rdzv-id"].c_str(),
                           options["--rdzv-endpoint"].c_str(), options["--master-addr"].c_str(),
                           options["--master-port"].c_str())
                .c_str();
  job.shared = true;
  job.seat = fmt::format("{}-{}", format::host_name().view(), format::number_at(node_rank));
}

}  // namespace

/// Innermost first: Flux, for one, is often started inside another scheduler's job.
std::string scheduler_job_id() {
  for (const char* name : {"FLUX_JOB_ID", "FLUX_ENCLOSING_ID", "SLURM_JOB_ID", "PBS_JOBID",
                           "LSB_JOBID", "COBALT_JOBID", "OAR_JOB_ID", "PJM_JOBID", "JOB_ID"}) {
    const char* value = std::getenv(name);
    // Grid Engine's name for it is anybody's.
    const bool is_foreign = std::string_view(name) == "JOB_ID" && !std::getenv("SGE_ROOT");
    if (value == nullptr || *value == '\0' || is_foreign) continue;
    std::string id = value;
    std::replace(id.begin(), id.end(), '/', '_');
    return id;
  }
  return {};
}

std::string Job::short_name() const {
  return format::short_job_name(format::JobKey("%s", key.c_str())).c_str();
}

std::string Job::fill_in(std::string_view pattern) const {
  const std::string id = scheduler_job_id();
  std::string name;
  while (!pattern.empty()) {
    const bool is_id = pattern.starts_with("%j");
    name += !is_id ? std::string(1, pattern[0]) : id.empty() ? short_name() : id;
    pattern.remove_prefix(is_id || pattern.starts_with("%%") ? 2 : 1);
  }
  return name;
}

void Job::warn(const std::string& text) const {
  if (rank <= 0) std::fprintf(stderr, "lagline: %s\n", text.c_str());
}

Job find_job(const std::vector<std::string>& command) {
  format::Launcher launcher = format::find_launcher();
  // RANK is anybody's name. In a pod that starts torchrun, it counts hosts.
  if (launcher.step.view().starts_with(format::kPlainStep) &&
      (std::getenv("MASTER_ADDR") == nullptr || !torchrun_options(command).empty())) {
    launcher = {};
  }
  Job job{.key = format::job_key(launcher).c_str()};
  if (launcher.rank >= 0 && launcher.size != 1) {
    job.shared = true;
    job.rank = launcher.rank;
    job.size = launcher.size;
    job.first_on_host = launcher.rank == 0 || launcher.local_rank == 0;
    if (job.key.starts_with(format::kRecurringStep) || was_started_by_script(launcher.rank))
      job.seat = std::to_string(launcher.rank);
  } else {
    join_torchrun_hosts(command, job);
  }
  return job;
}

}  // namespace lagline::cli
