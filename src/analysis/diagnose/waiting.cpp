#include "analysis/diagnose/waiting.h"

#include "analysis/diagnose/delay_findings.h"
#include "analysis/diagnose/spinning.h"
#include "analysis/diagnose/team_delays.h"
#include "analysis/diagnose/thresholds.h"
#include "analysis/reduce/causes/causes.h"

namespace lagline::analysis {
namespace {

bool may_be_habit(const Episode& episode) { return rule_of(episode.lead().cause).may_be_own; }

/// Whether the episode is one stall of many, or a partial view of workers that are late in turn.
bool is_part_of(const Episode& episode, const Delay& delay, const Workers& workers,
                const Axis& windows) {
  const Spell& lead = episode.lead();
  const auto is_lead = [&](size_t worker) {
    const Worker& of = workers.all[worker];
    return of.track == lead.track || std::ranges::count(of.helpers, lead.track) > 0;
  };
  // An imbalance is its latest worker's. Another is listed with it for this very episode.
  const bool has_lead = delay.kind == Delay::Kind::imbalance
                            ? is_lead(delay.workers.front())
                            : std::ranges::any_of(delay.workers, is_lead);
  if (delay.kind == Delay::Kind::dependency || !has_lead) return false;
  double within_s = 0;
  for (size_t window = windows.cell_at(lead.start_s); window <= windows.cell_at(lead.end_s);
       ++window) {
    within_s += delay.by_window[window] * delay.lost_s / delay.shared_s;
  }
  if (within_s < episode.lost_s / 2) return false;
  return episode.lost_s < kOneOfMany * delay.lost_s ||
         (delay.kind != Delay::Kind::imbalance && delay.stalls > 1 / kOneOfMany &&
          (episode.spells.size() > 1 || within_s > episode.lost_s / kNearlyAll));
}

/// The ranks' time beyond their work that no loss has claimed yet. Losses that overlap cost more
/// together than their gains add up to.
double unclaimed_s(const Workers& workers, const Reckoning& found,
                   const std::vector<Episode>& episodes) {
  const Waiting& waiting = found.waiting;
  double left_s =
      workers.span_s() - found.even.mean_work_s() - waiting.transfer_s - waiting.minor_s;
  for (const Delay& delay : waiting.delays) left_s -= delay.shared_s;
  for (const Episode& episode : episodes) {
    if (episode.lead().cause != Cause::network) left_s -= episode.lost_s;
  }
  return std::max(0.0, left_s);
}

double total_lost_s(const std::vector<Finding>& findings) {
  double sum_s = 0;
  for (const Finding& finding : findings) sum_s += finding.lost_s;
  return sum_s;
}

/// Pulses cost what they took of the critical path: all of them if they come in turn, and none if
/// the rank had slack.
void cost_pulses(const Step& step, double noise_s, std::vector<Finding>& periodic) {
  double pulses_s = 0;
  for (const Track* track : step.tracks) pulses_s += track->noise ? track->noise->total_s : 0;
  const double scale = ratio(std::min(pulses_s, noise_s), total_lost_s(periodic));
  for (Finding& finding : periodic) finding.lost_s *= scale;
  std::erase_if(periodic,
                [&](const Finding& finding) { return finding.lost_s < step.least_cost_s; });
}

std::vector<Finding> findings_of(StandingFindings standing) {
  if (standing.placement) standing.periodic.insert(standing.periodic.begin(), *standing.placement);
  return std::move(standing.periodic);
}

double least_waiting_s(const Step& step, double span_s) {
  return std::max(2 * step.least_cost_s, kLeastWaitingShare * span_s);
}

/// Without snapshots, that of the rank that is lastingly busiest.
std::vector<Moment> moments_of(const Reckoning& found) {
  std::vector<Moment> moments;
  moments.reserve(found.path.points.size());
  const double half_s = found.even.windows().width_s / 2;
  for (const PathPoint& point : found.path.points) {
    const double reach_s = found.path.is_followed ? point.length_s / 2 : half_s;
    moments.push_back(
        {found.workers.all[point.worker].id, point.time_s - reach_s, point.time_s + reach_s});
  }
  std::ranges::stable_sort(moments, {}, &Moment::start_s);
  return moments;
}

WaitingAccount account_for_calls(const Step& step, std::vector<Episode> episodes,
                                 StandingFindings standing) {
  const Workers workers = workers_of(step);
  if (workers.all.empty()) return {findings_of(std::move(standing)), std::move(episodes)};
  const double least_s = least_waiting_s(step, workers.span_s());

  WaitingAccount account;
  std::ranges::remove_copy_if(episodes, std::back_inserter(account.episodes), may_be_habit);
  std::optional<Reckoning> found(std::in_place, workers, account.episodes, least_s);
  const size_t of_the_machine = account.episodes.size();
  std::ranges::copy_if(episodes, std::back_inserter(account.episodes), [&](const Episode& episode) {
    return may_be_habit(episode) &&
           std::ranges::none_of(found->waiting.delays, [&](const Delay& delay) {
             return is_part_of(episode, delay, workers, found->even.windows());
           });
  });
  if (account.episodes.size() > of_the_machine) found.emplace(workers, account.episodes, least_s);

  const Waiting& waiting = found->waiting;
  const bool of_ranks = workers.kind == Workers::Kind::ranks;
  account.rest = {.transfer_s = waiting.transfer_s - waiting.io_s,
                  .minor_s = waiting.minor_s,
                  .unexplained_s = waiting.unexplained_s};
  const double left_s = of_ranks ? unclaimed_s(workers, *found, account.episodes) : INFINITY;
  const bool is_crowded = standing.placement.has_value();
  Finding noise;
  if (found->path.is_followed && !is_crowded) {
    noise = noise_finding(workers, waiting);
    noise.lost_s = std::min(noise.lost_s, left_s);
    cost_pulses(step, noise.lost_s, standing.periodic);
    noise.lost_s -= total_lost_s(standing.periodic);
  }
  account.findings = findings_of(std::move(standing));
  const double of_machine_s = total_lost_s(account.findings) + noise.lost_s;
  TeamDelays teams = charge_teams(step, *found, account.episodes, least_s);
  std::ranges::move(teams.findings, std::back_inserter(account.findings));
  for (const Delay& delay : teams.of_ranks) {
    account.findings.push_back(finding_of(delay, workers, found->even, step.places));
  }
  // Threads that take turns on a core wait for each other for no other reason.
  std::erase_if(account.findings, [&](const Finding& each) {
    return is_crowded && !each.threads.empty() && each.kind != "thread-imbalance";
  });
  if (noise.lost_s >= least_s) {
    account.findings.push_back(std::move(noise));
  } else {
    account.rest.minor_s += noise.lost_s;
  }
  if (workers.kind != Workers::Kind::threads) {
    account.rest.paths[step.processes.front()->rank.step] = moments_of(*found);
  }
  if (!of_ranks) return account;
  account.rest.unexplained_s = std::max(0.0, left_s - of_machine_s);
  account.rest.work_spans_s = {{workers.from_s, workers.until_s}};
  if (auto finding = find_late_start(workers, least_s))
    account.findings.push_back(std::move(*finding));
  return account;
}

}  // namespace

WaitingAccount account_for_waiting(const Step& step, std::vector<Episode> episodes,
                                   StandingFindings standing) {
  double explained_s = total_lost_s(findings_of(standing));
  WaitingAccount account = account_for_calls(step, std::move(episodes), std::move(standing));
  if (step.processes.size() > 1) return account;
  for (const Episode& episode : account.episodes) explained_s += episode.lost_s;
  const Process& process = *step.processes.front();
  // One rank of MPI waits for nobody, but starts and ends as many would.
  for (const Track& track : process.tracks) {
    if (track.itinerary.arrival_s)
      account.rest.work_spans_s = {{track.itinerary.from_s, track.itinerary.until_s}};
  }
  const Spinning spinning =
      charge_spinning(process, explained_s, least_waiting_s(step, process.rank.wall_s));
  if (spinning.finding) account.findings.push_back(*spinning.finding);
  account.rest.unexplained_s += spinning.unexplained_s;
  return account;
}

}  // namespace lagline::analysis
