#include "analysis/diagnose/placement.h"

#include <fmt/format.h>

#include "analysis/base/statistics.h"
#include "analysis/base/wording.h"
#include "analysis/diagnose/crowds.h"

namespace lagline::analysis {
namespace {

/// Moves some of a bin's preemption out of its excess.
void excuse_in(Bin& bin, double excused_s) {
  float& preempted_s = bin.excess_s.of(Cause::preempted);
  const double waiting_s = excused_s * std::min(1.0, ratio(bin.stalled_wait_s, preempted_s));
  preempted_s -= excused_s;
  bin.stalled_wait_s -= waiting_s;
  bin.usual_wait_s += waiting_s * (1 - ratio(bin.unknown_wait_s, bin.wait_s));
  bin.crowded_s += excused_s - waiting_s;
}

/// A bin in which the crowd's threads were more than its cores.
struct CrowdedBin {
  /// Its length, less what other processes took of the cores.
  double length_s = 0;
  /// On a core and not spinning: of all threads, and of the busiest.
  double work_s = 0;
  double most_work_s = 0;
};

struct Crowding {
  std::vector<CrowdedBin> bins;
  /// The core time for which the threads kept each other from working: by being in the way, and by
  /// spinning meanwhile.
  double hindered_s = 0;
  double most_threads = 0;

  /// If the same work were done on so many cores, by no more threads than that.
  double gain_s(double cores) const {
    double sum_s = 0;
    for (const CrowdedBin& bin : bins)
      sum_s += bin.length_s - std::max(bin.work_s / cores, bin.most_work_s);
    return std::max(0.0, sum_s);
  }
};

/// Only core time that none of the crowd got went to something else. That much stays excess, on
/// those threads that were preempted more than they usually are.
void excuse_bin(const Crowd& crowd, const std::vector<double>& usual_s, size_t index, double bin_s,
                Crowding& crowding) {
  double threads = 0, wanted_s = 0, got_s = 0, above_s = 0, spun_s = 0;
  CrowdedBin crowded;
  for (size_t i = 0; i < crowd.tracks.size(); ++i) {
    const Bin& bin = crowd.tracks[i]->lane.at(index);
    const double on_core_s = wanting_s(bin) - bin.excess_s.of(Cause::preempted);
    const double spinning_s = std::max(0.0F, bin.wait_s - bin.stalled_wait_s - bin.blocked_s);
    const double work_s = (on_core_s - spinning_s) * (1 - crowd.tracks[i]->spinning_share);
    threads += bin.span_s / bin_s;
    wanted_s += wanting_s(bin);
    got_s += on_core_s;
    above_s += std::max(0.0, bin.excess_s.of(Cause::preempted) - usual_s[i]);
    spun_s += on_core_s - work_s;
    crowded.length_s = std::clamp<double>(bin.span_s, crowded.length_s, bin_s);
    crowded.work_s += work_s;
    crowded.most_work_s = std::max(crowded.most_work_s, work_s);
  }
  if (!crowd.cpus.empty() && threads < crowd.cores + 0.5) return;
  const double foreign_s = std::min(wanted_s, crowd.cores * bin_s) - got_s;
  const double kept = std::clamp(ratio(foreign_s, above_s), 0.0, 1.0);
  double excused_s = 0;
  for (size_t i = 0; i < crowd.tracks.size(); ++i) {
    Lane& lane = crowd.tracks[i]->lane;
    if (index < lane.first_bin || index >= lane.end_bin()) continue;
    Bin& bin = lane.bins[index - lane.first_bin];
    const double preempted_s = bin.excess_s.of(Cause::preempted);
    const double own_s = preempted_s - kept * std::max(0.0, preempted_s - usual_s[i]);
    excuse_in(bin, own_s);
    excused_s += own_s;
  }
  // Threads that only take turns, as in a serial part, would gain nothing.
  if (excused_s < bin_s / 10) return;
  crowded.length_s -= std::max(0.0, foreign_s) / std::max(1.0, crowd.cores);
  crowding.bins.push_back(crowded);
  crowding.hindered_s += excused_s + std::min(spun_s, excused_s);
  crowding.most_threads = std::max(crowding.most_threads, std::round(threads));
}

Crowding excuse_crowd(const Crowd& crowd, const Step& step) {
  std::vector<double> usual_s;
  for (const Track* track : crowd.tracks) {
    std::vector<float> preempted_s;
    for (const Bin& bin : track->lane.bins)
      preempted_s.push_back(bin.excess_s.of(Cause::preempted));
    usual_s.push_back(quantile(preempted_s, 0.3));
  }
  Crowding crowding;
  for (size_t bin = 0; bin < step.bins; ++bin)
    excuse_bin(crowd, usual_s, bin, step.bin_s, crowding);
  return crowding;
}

/// With a core for each thread, the job would still take as long as its busiest.
double beyond_busiest_thread_s(const Step& step) {
  double first_s = INFINITY, span_s = 0, most_needed_s = 0;
  for (const Track* track : step.tracks) first_s = std::min(first_s, track->rank->start_s);
  for (const Track* track : step.tracks) {
    const Activity seen = track->lane.total();
    span_s = std::max<double>(span_s, track->rank->start_s + track->rank->wall_s - first_s);
    const double busy_s = seen.work_s + seen.total_excess_s() - seen.stalled_wait_s;
    most_needed_s = std::max(most_needed_s, busy_s * (1 - track->spinning_share));
  }
  return span_s - most_needed_s;
}

std::vector<int> ranks_in(const Crowd& crowd) {
  std::vector<int> ranks = ranks_of({crowd.tracks.begin(), crowd.tracks.end()});
  std::erase(ranks, -1);
  return ranks;
}

size_t processes_in(const Crowd& crowd) {
  std::set<const Rank*> processes;
  for (const Track* track : crowd.tracks) processes.insert(track->rank);
  return processes.size();
}

std::string crowd_text(const Crowd& crowd, const Crowding& crowding) {
  const std::vector<int> ranks = ranks_in(crowd);
  const auto threads = std::min<size_t>(crowd.tracks.size(), crowding.most_threads);
  std::string who = fmt::format("{} busy {}", threads, threads == 1 ? "thread" : "threads");
  if (ranks.size() == processes_in(crowd) && ranks.size() > 1 && ranks.size() <= threads) {
    who = ranks.size() == threads ? ranks_text(ranks) : who + " of " + ranks_text(ranks);
  } else if (processes_in(crowd) > 1) {
    who += " of the job's processes";
  }
  const std::string& host = crowd.tracks.front()->rank->host;
  if (crowd.cpus.empty()) {
    return fmt::format("a cgroup's CPU quota allows about {:.1f} cores for {} on {}", crowd.cores,
                       who, host);
  }
  return fmt::format("{} share {} {} (CPU {}) on {}", who, crowd.cores,
                     crowd.cores == 1 ? "core" : "cores", crowd.cpus, host);
}

std::string fewer_threads_advice(const Crowd& crowd) {
  const size_t processes = processes_in(crowd);
  const auto cores = static_cast<size_t>(std::max(1.0, std::round(crowd.cores)));
  if (processes == crowd.tracks.size() || processes > cores) {
    return fmt::format("Run no more than {} of these processes at a time on each host{}.", cores,
                       processes < crowd.tracks.size() ? ", with one busy thread each" : "");
  }
  return fmt::format(
      "Run no more threads than cores: export OMP_NUM_THREADS={0} OPENBLAS_NUM_THREADS={0}, or "
      "the program's own setting.",
      std::max<size_t>(1, cores / processes));
}

std::string more_cores_advice(const Crowd& crowd, double cores) {
  if (crowd.cpus.empty()) return "Raise the quota to a core for each busy thread.";
  return fmt::format(
      "Let them use {}cores (taskset, OMP_PLACES, the launcher's --bind-to or CPUs per task).",
      std::isinf(cores) ? "more " : fmt::format("the job's {} ", cores));
}

/// The first of these that gains enough: the idle cores that the job was given; fewer threads on
/// the same cores; cores that it was not given.
Finding remedy_for(const Crowd& crowd, const Crowding& crowding, format::HostCpus cpus,
                   const Step& step) {
  const double each_s =
      std::min(crowding.hindered_s / std::max(1.0, crowd.cores), beyond_busiest_thread_s(step));
  Finding finding{
      .kind = "placement", .evidence = crowd_text(crowd, crowding), .at_most_s = each_s};
  const auto free_of = [&](uint32_t count) { return 1.0 * count - crowd.outsiders; };
  const double fewer_s = std::min(each_s, crowding.gain_s(crowd.cores));
  const bool by_mask = !crowd.cpus.empty();
  double cores = INFINITY;
  if (by_mask && free_of(cpus.given) > crowd.cores) {
    cores = free_of(cpus.given);
  } else if (cpus.given != 0 && fewer_s >= std::max(step.least_cost_s, each_s / 4)) {
    cores = crowd.cores;
  } else if (by_mask && cpus.given != 0) {
    cores = std::max(crowd.cores, free_of(cpus.allowed));
  }
  finding.lost_s =
      cores >= crowding.most_threads ? each_s : std::min(each_s, crowding.gain_s(cores));
  finding.advice =
      cores > crowd.cores ? more_cores_advice(crowd, cores) : fewer_threads_advice(crowd);
  return finding;
}

}  // namespace

std::optional<Finding> find_bad_placement(Step& step) {
  // Taking turns on the cores and uneven ends cost a little, which fewer threads would not gain.
  constexpr double kLeastGainShare = 0.15;
  std::map<std::string, format::HostCpus> cpus;
  for (const Process* process : step.processes) {
    format::HostCpus& host = cpus[process->rank.host];
    if (process->cpus.given > host.given) host = process->cpus;
  }
  std::optional<Finding> worst;
  std::set<int> ranks;
  std::set<std::string> hosts;
  for (const Crowd& crowd : find_crowds(step)) {
    const std::string& host = crowd.tracks.front()->rank->host;
    const Crowding crowding = excuse_crowd(crowd, step);
    Finding finding = remedy_for(crowd, crowding, cpus[host], step);
    step.self_crowded_s = std::max(step.self_crowded_s, finding.at_most_s);
    const double crowded_s = crowding.bins.size() * step.bin_s;
    if (finding.lost_s < std::max(step.least_cost_s, kLeastGainShare * crowded_s)) continue;
    for (const int rank : ranks_in(crowd)) ranks.insert(rank);
    hosts.insert(host);
    if (!worst || finding.lost_s > worst->lost_s) worst = std::move(finding);
  }
  if (!worst) return std::nullopt;
  if (hosts.size() > 1)
    worst->evidence += fmt::format("; {} hosts are crowded", count_text(hosts.size()));
  worst->ranks.assign(ranks.begin(), ranks.end());
  worst->step = step.processes.front()->rank.step;
  return worst;
}

}  // namespace lagline::analysis
