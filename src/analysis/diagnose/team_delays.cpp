// Each team is reckoned as the ranks are. Mending its delays makes its rank's work shorter, and
// the job gains what that takes off the busiest rank.
#include "analysis/diagnose/team_delays.h"

#include <fmt/format.h>

#include <numeric>

#include "analysis/diagnose/delay_findings.h"
#include "analysis/diagnose/thresholds.h"

namespace lagline::analysis {
namespace {

/// One rank with a team, as an index into the ranks' workers.
struct RankTeam {
  size_t worker = 0;
  const Process* process = nullptr;
  std::vector<Delay> delays;
  double gain_s = 0;
};

/// Delays of one kind in one piece of code, on several ranks.
struct SharedDelay {
  /// By team: what its delay counts towards the job's gain.
  std::map<const RankTeam*, double> weights_s;
  const RankTeam* worst = nullptr;
  const Delay* worst_delay = nullptr;
  double total_s = 0;

  void add(const RankTeam& team, const Delay& delay, double weight_s) {
    weights_s[&team] += weight_s;
    total_s += weight_s;
    if (worst != nullptr && weights_s[&team] <= weights_s[worst]) return;
    if (worst != &team) worst_delay = &delay;
    worst = &team;
  }
};

double work_of(const EvenWork& even, size_t worker) {
  double work_s = 0;
  for (const uint64_t place : even.places_of(worker)) work_s += even.spent(worker, place).time_s;
  return work_s;
}

bool is_stalls(const Delay& delay) { return delay.kind == Delay::Kind::stalls; }

std::vector<RankTeam> teams_of(const Step& step, const Reckoning& ranks,
                               const std::vector<Episode>& set_aside, double least_s) {
  std::unordered_map<const Rank*, const Process*> processes;
  for (const Process* process : step.processes) processes[&process->rank] = process;
  // A thread's stall stalls its rank, so the ranks' waiting has those seconds already.
  const bool ranks_stall = std::ranges::any_of(ranks.waiting.delays, is_stalls);
  std::vector<RankTeam> teams;
  for (size_t worker = 0; worker < ranks.workers.all.size(); ++worker) {
    const Process* process = processes.at(ranks.workers.all[worker].track->rank);
    Workers threads = team_of(*process, step.places);
    if (threads.all.empty()) continue;
    RankTeam& team = teams.emplace_back(RankTeam{worker, process});
    team.delays = Reckoning(std::move(threads), set_aside, least_s).waiting.delays;
    if (ranks_stall) std::erase_if(team.delays, is_stalls);
    for (const Delay& delay : team.delays) team.gain_s += delay.lost_s;
  }
  return teams;
}

/// `needed_s` is by how much each rank's work must shrink for the job to gain all that it can.
std::vector<SharedDelay> shared_delays(const std::vector<RankTeam>& teams,
                                       const std::vector<double>& needed_s, const Places& places) {
  std::map<std::tuple<Delay::Kind, std::string, uint64_t>, SharedDelay> by_code;
  for (const RankTeam& team : teams) {
    for (const Delay& delay : team.delays) {
      // A region's code lies between other calls on each of its threads.
      const std::string label = places.where(delay.place).label;
      by_code[{delay.kind, label, label.empty() ? delay.place : 0}].add(
          team, delay, delay.lost_s * std::min(1.0, needed_s[team.worker] / team.gain_s));
    }
  }
  std::vector<SharedDelay> all;
  all.reserve(by_code.size());
  for (auto& [code, shared] : by_code) all.push_back(std::move(shared));
  return all;
}

Finding team_finding(const Step& step, const SharedDelay& shared, double gain_s,
                     const std::vector<Episode>& set_aside, double least_s) {
  const Reckoning worst(team_of(*shared.worst->process, step.places), set_aside, least_s);
  const Delay delay = shared.worst_delay->scaled(gain_s / shared.worst_delay->lost_s);
  Finding finding = finding_of(delay, worst.workers, worst.even, step.places);
  finding.evidence = fmt::format("on rank {}, {}", finding.ranks.front(), finding.evidence);
  finding.ranks.clear();
  for (const auto& [team, weight_s] : shared.weights_s) {
    if (weight_s >= kNamedShare * shared.weights_s.at(shared.worst)) {
      finding.ranks.push_back(team->process->rank.rank);
    }
  }
  return finding;
}

/// A rank whose threads lose more than the others' do is late by that much.
std::vector<Delay> without_explained(const std::vector<Delay>& delays,
                                     const std::vector<double>& needed_s, double explained_s,
                                     double least_s) {
  std::vector<Delay> left;
  for (const Delay& delay : delays) {
    const bool may_follow =
        delay.kind == Delay::Kind::imbalance && needed_s[delay.workers.front()] > 0;
    const double drawn_s = may_follow ? std::clamp(explained_s, 0.0, delay.shared_s) : 0;
    explained_s -= drawn_s;
    Delay rest = delay.scaled(1 - drawn_s / delay.shared_s);
    if (rest.lost_s >= least_s) left.push_back(std::move(rest));
  }
  return left;
}

}  // namespace

TeamDelays charge_teams(const Step& step, const Reckoning& ranks,
                        const std::vector<Episode>& set_aside, double least_s) {
  TeamDelays found{.of_ranks = ranks.waiting.delays};
  if (ranks.workers.kind == Workers::Kind::threads) return found;
  // A delay just under the bar on one rank must not cancel the same delay on the others.
  const double least_in_team_s = least_s / 2;
  const std::vector<RankTeam> teams = teams_of(step, ranks, set_aside, least_in_team_s);
  if (teams.empty()) return found;

  std::vector<double> needed_s(ranks.workers.all.size());
  for (size_t worker = 0; worker < needed_s.size(); ++worker) {
    needed_s[worker] = work_of(ranks.even, worker);
  }
  std::vector<double> mended_s = needed_s;
  for (const RankTeam& team : teams) mended_s[team.worker] -= team.gain_s;
  const double busiest_mended_s = std::ranges::max(mended_s);
  for (double& each_s : needed_s) each_s = std::max(0.0, each_s - busiest_mended_s);

  const std::vector<SharedDelay> delays = shared_delays(teams, needed_s, step.places);
  const double weights_s =
      std::transform_reduce(delays.begin(), delays.end(), 0.0, std::plus(),
                            [](const SharedDelay& each) { return each.total_s; });
  const double job_gain_s = std::ranges::max(needed_s);
  for (const SharedDelay& shared : delays) {
    const double gain_s = job_gain_s * ratio(shared.total_s, weights_s);
    if (gain_s < least_s) continue;
    found.findings.push_back(team_finding(step, shared, gain_s, set_aside, least_in_team_s));
  }
  if (found.findings.empty()) return found;

  const double sharers = ranks.workers.sharers();
  double mean_gain_s = 0;
  for (const RankTeam& team : teams) mean_gain_s += team.gain_s / sharers;
  found.of_ranks = without_explained(found.of_ranks, needed_s, job_gain_s - mean_gain_s, least_s);
  return found;
}

}  // namespace lagline::analysis
