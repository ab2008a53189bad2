#include "analysis/job/ranks.h"

#include <set>
#include <tuple>
#include <utility>

#include "analysis/job/communicators.h"
#include "format/launcher.h"

namespace lagline::analysis {
namespace {

constexpr int kLargestJob = 1 << 20;

/// Any program reads files and starts threads; these calls show one that is worth studying.
bool uses_parallel_api(const Process& process) {
  constexpr uint32_t kCommon =
      1 << static_cast<int>(Domain::io) | 1 << static_cast<int>(Domain::thread);
  return (process.domains & ~kCommon) != 0;
}

/// A process that hangs in MPI_Init has not learnt its rank from MPI.
bool is_mpi_rank(const Process& process) {
  return process.world_rank || (process.launcher_rank >= 0 && process.rank.stopped_in &&
                                process.rank.stopped_in->name.starts_with("MPI_Init"));
}

double end_of(const Process& process) { return process.rank.start_s + process.rank.wall_s; }

/// A task of srun's, or a pod with a rank, that starts ranks of its own, as torchrun's agent does,
/// is their launcher.
void drop_inner_launchers(std::vector<Process>& processes) {
  const auto is_outer = [](const Process& p) {
    return p.step_name.starts_with(format::kSlurmStep) ||
           p.step_name.starts_with(format::kPlainStep);
  };
  std::set<std::pair<std::string, double>> inner_starts, plain_starts;
  for (const Process& process : processes) {
    if (process.launcher_rank < 0 || process.step_name.starts_with(format::kSlurmStep)) continue;
    (is_outer(process) ? plain_starts : inner_starts)
        .emplace(process.rank.host, process.first_call_s);
  }
  std::set<std::string> outer_steps;
  for (const Process& process : processes) {
    const auto holds_one_of = [&](const auto& starts) {
      const auto next = starts.lower_bound({process.rank.host, process.first_call_s});
      return next != starts.end() && next->first == process.rank.host &&
             next->second < end_of(process);
    };
    if ((is_outer(process) && holds_one_of(inner_starts)) ||
        (process.step_name.starts_with(format::kSlurmStep) && holds_one_of(plain_starts))) {
      outer_steps.insert(process.step_name);
    }
  }
  std::erase_if(processes, [&](const Process& p) { return outer_steps.contains(p.step_name); });
}

/// Of the processes that have one rank's variables, in start order. A driver that only waits is not
/// the rank. A data loader may be busier than the rank that started it, but comes later.
const Process* pick_rank(std::vector<const Process*> family) {
  const auto keep_if_any = [&](const auto& test) {
    if (std::any_of(family.begin(), family.end(), test)) std::erase_if(family, std::not_fn(test));
  };
  keep_if_any([](const Process* p) { return !p->exchanges.communicators.empty(); });
  keep_if_any([](const Process* p) { return uses_parallel_api(*p); });
  double most_s = 0;
  for (const Process* process : family) most_s = std::max(most_s, process->on_core_s);
  keep_if_any([&](const Process* p) { return p->on_core_s >= most_s / 10; });
  const Process* busiest = *std::max_element(
      family.begin(), family.end(),
      [](const Process* a, const Process* b) { return a->on_core_s < b->on_core_s; });
  // What had ended before the work began only prepared for it.
  keep_if_any([&](const Process* p) { return p == busiest || end_of(*p) > busiest->first_call_s; });
  return family.front();
}

/// Helpers inherit their rank's variables.
void keep_launched(std::vector<Process>& processes) {
  drop_inner_launchers(processes);
  std::map<std::pair<std::string, int>, std::vector<const Process*>> families;
  std::set<size_t> files;
  for (const Process& process : processes) {
    if (process.launcher_rank < 0) continue;
    std::vector<const Process*>& family = families[{process.step_name, process.launcher_rank}];
    const auto is_over = [&](const Process* p) {
      return p->rank.ended != "exec" && end_of(*p) < process.first_call_s;
    };
    const bool restarted = !family.empty() &&
                           process.step_name.starts_with(format::kRecurringStep) &&
                           std::all_of(family.begin(), family.end(), is_over);
    if (restarted) files.insert(pick_rank(std::exchange(family, {}))->rank.file);
    family.push_back(&process);
  }
  for (const auto& [key, family] : families) files.insert(pick_rank(family)->rank.file);
  std::erase_if(processes, [&](const Process& p) { return !files.contains(p.rank.file); });
}

/// With no launcher, ranks are the processes that did a good part of the work, in start order.
void keep_workers(std::vector<Process>& processes) {
  if (std::any_of(processes.begin(), processes.end(), uses_parallel_api)) {
    std::erase_if(processes, [](const Process& p) { return !uses_parallel_api(p); });
  } else {
    double most_s = 0;
    for (const Process& process : processes) most_s = std::max(most_s, process.on_core_s);
    std::erase_if(processes, [&](const Process& p) { return p.on_core_s < most_s / 10; });
  }
  for (size_t i = 0; i < processes.size(); ++i) {
    processes[i].launcher_rank = i;
    processes[i].launcher_size = 0;
    processes[i].step_name.clear();
  }
}

int job_size(const Process& process) {
  return process.world_rank ? process.world_size
                            : std::clamp(process.launcher_size, 0, kLargestJob);
}

/// Launches differ in the launcher's name for them or in size. If they do not, a rank that comes
/// for the Nth time belongs to the Nth.
void number_steps(std::vector<Process>& processes, Result& result) {
  std::map<std::tuple<std::string, int, int>, int> comings;
  std::map<std::tuple<std::string, int, int>, int> steps;
  for (Process& process : processes) {
    process.rank.rank = process.world_rank.value_or(process.launcher_rank);
    const int size = job_size(process);
    const int coming = comings[{process.step_name, size, process.rank.rank}]++;
    process.rank.step =
        steps.try_emplace({process.step_name, size, coming}, steps.size()).first->second;
  }
  result.steps = steps.size();
}

void find_missing(const std::vector<Process>& processes, Result& result) {
  std::set<int> missing;
  for (auto first = processes.begin(); first != processes.end();) {
    const int size = std::min(job_size(*first), kLargestJob);
    const int step = first->rank.step;
    int expected = 0;
    for (; first != processes.end() && first->rank.step == step; ++first) {
      for (; expected < std::min(first->rank.rank, size); ++expected) missing.insert(expected);
      ++expected;
    }
    for (; expected < size; ++expected) missing.insert(expected);
  }
  result.missing_ranks.assign(missing.begin(), missing.end());
}

/// A pool ends its idle workers by SIGTERM, and then goes on to end well itself.
void excuse_dismissed_workers(std::vector<Process>& processes) {
  std::set<std::pair<std::string, int>> ended_well;
  for (const Process& process : processes) {
    if (process.rank.ended_normally) ended_well.emplace(process.rank.host, process.rank.pid);
  }
  for (Process& process : processes) {
    Rank& rank = process.rank;
    if (!process.got_sigterm || uses_parallel_api(process) ||
        !ended_well.contains({rank.host, process.parent_pid})) {
      continue;
    }
    rank.ended_normally = true;
    rank.stopped_in.reset();
    rank.last_call.clear();
  }
}

/// What is needed of a process after it has been dropped.
struct Relative : Helper {
  int parent_pid = 0;
};

std::vector<Relative> take_belongings(std::vector<Process>& processes) {
  std::vector<Relative> relatives;
  relatives.reserve(processes.size());
  for (Process& process : processes) {
    relatives.push_back({{process.rank, std::move(process.tracks), std::move(process.extensions)},
                         process.parent_pid});
  }
  return relatives;
}

/// A rank also takes in the extensions of its earlier programs and of its descendants, which come
/// in start order.
std::vector<Helper> return_belongings(std::vector<Relative> relatives,
                                      std::vector<Process>& ranks) {
  std::map<size_t, Process*> by_file;
  std::map<std::pair<std::string, int>, Process*> by_pid;
  for (Process& rank : ranks)
    by_file[rank.rank.file] = by_pid[{rank.rank.host, rank.rank.pid}] = &rank;
  for (Relative& relative : relatives) {
    const auto own = by_file.find(relative.rank.file);
    if (own == by_file.end()) continue;
    own->second->tracks = std::move(relative.tracks);
    own->second->extensions = std::move(relative.extensions);
  }
  std::vector<Helper> helpers;
  for (Relative& relative : relatives) {
    if (by_file.contains(relative.rank.file)) continue;
    auto rank = by_pid.find({relative.rank.host, relative.rank.pid});
    if (rank == by_pid.end()) rank = by_pid.find({relative.rank.host, relative.parent_pid});
    Helper& helper = helpers.emplace_back(std::move(relative));
    helper.rank.rank = -1;
    if (rank == by_pid.end()) continue;
    Process& owner = *rank->second;
    by_pid.try_emplace({helper.rank.host, helper.rank.pid}, &owner);
    helper.rank.rank = owner.rank.rank;
    helper.rank.step = owner.rank.step;
    for (size_t i = 0; i < std::min(owner.extensions.size(), helper.extensions.size()); ++i) {
      owner.extensions[i]->absorb(*helper.extensions[i]);
    }
  }
  return helpers;
}

}  // namespace

std::vector<Helper> keep_ranks(std::vector<Process>& processes, Result& result) {
  const size_t recorded = processes.size();
  std::stable_sort(processes.begin(), processes.end(), [](const Process& a, const Process& b) {
    return std::pair(a.first_call_s, a.rank.pid) < std::pair(b.first_call_s, b.rank.pid);
  });
  excuse_dismissed_workers(processes);
  number_by_communicators(processes);
  std::vector<Relative> relatives = take_belongings(processes);
  if (!std::ranges::all_of(processes, &Process::is_helper)) {
    std::erase_if(processes, [](const Process& process) { return process.is_helper; });
  }
  result.has_launcher = true;
  const auto launched = [](const Process& process) { return process.launcher_rank >= 0; };
  // A launch of one task, as of an interactive shell, says nothing about what runs within it.
  const auto launched_with_others = [&](const Process& process) {
    return launched(process) && process.launcher_size != 1;
  };
  if (std::any_of(processes.begin(), processes.end(), is_mpi_rank)) {
    std::erase_if(processes, [](const Process& process) { return !is_mpi_rank(process); });
  } else if (std::any_of(processes.begin(), processes.end(), launched_with_others)) {
    keep_launched(processes);
  } else {
    if (std::any_of(processes.begin(), processes.end(), launched)) {
      std::erase_if(processes, [&](const Process& process) { return !launched(process); });
    }
    keep_workers(processes);
    result.has_launcher = false;
  }
  result.other_processes = recorded - processes.size();
  number_steps(processes, result);
  std::stable_sort(processes.begin(), processes.end(), [](const Process& a, const Process& b) {
    return std::pair(a.rank.step, a.rank.rank) < std::pair(b.rank.step, b.rank.rank);
  });
  find_missing(processes, result);
  return return_belongings(std::move(relatives), processes);
}

}  // namespace lagline::analysis
