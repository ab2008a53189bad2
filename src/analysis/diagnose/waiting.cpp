#include "analysis/diagnose/waiting.h"

#include "analysis/diagnose/delay_findings.h"
#include "analysis/diagnose/peers.h"
#include "analysis/diagnose/rare_code.h"
#include "analysis/diagnose/thresholds.h"
#include "analysis/reduce/causes/causes.h"

namespace lagline::analysis {
namespace {

bool may_be_habit(const Episode& episode) { return rule_of(episode.lead().cause).may_be_own; }

/// What the witnesses put down to the core is never the code's doing, incident or not.
std::vector<Taken> taken_from(const Track& track, double quiet_probe_ns,
                              const std::vector<const Spell*>& spells) {
  std::vector<Taken> taken;
  taken.reserve(track.lane.bins.size());
  for (size_t index = track.lane.first_bin; index < track.lane.end_bin(); ++index) {
    const Bin& bin = track.lane.at(index);
    ByCause<bool> counts = {};
    counts.of(Cause::slow_core) = counts.of(Cause::memory) = true;
    bool is_claimed = false;
    for (const Spell* spell : spells) {
      if (index < spell->from_bin || index >= spell->to_bin) continue;
      is_claimed = true;
      for (size_t cause = 0; cause < kCauses; ++cause) counts[cause] |= spell->excess_s[cause] > 0;
    }
    const double unmeasured_s = std::max(0.0F, bin.work_s - bin.measured_s - bin.rare_sleep_s);
    double taken_s = unmeasured_s *
                     (1 - 1 / std::max(1.0, core_slowdown(bin, quiet_probe_ns, track.sensitivity)));
    double own_s = bin.work_s;
    for (size_t cause = 0; cause < kCauses; ++cause) {
      // These two are no part of a fragment's time on its core.
      if (Cause(cause) == Cause::preempted || Cause(cause) == Cause::network) continue;
      own_s += bin.excess_s[cause];
      taken_s += counts[cause] ? bin.excess_s[cause] : 0;
    }
    const double left = (1 - ratio(taken_s, own_s)) * (1 - ratio(bin.steal_s, bin.span_s));
    taken.push_back({static_cast<float>(std::clamp(1 - left, 0.0, 0.999)), is_claimed});
  }
  return taken;
}

/// One look at the workers, with the losses of some episodes set aside.
struct Reckoning {
  Reckoning(Workers& workers, const std::vector<Episode>& set_aside, double least_s)
      : even(with_losses(workers, set_aside)),
        path(find_path(workers, even)),
        waiting(charge_waiting(workers, even, path, least_s)) {}

  static const Workers& with_losses(Workers& workers, const std::vector<Episode>& episodes) {
    std::unordered_map<const Track*, std::vector<const Spell*>> spells;
    for (const Episode& episode : episodes) {
      for (const Spell& spell : episode.spells) spells[spell.track].push_back(&spell);
    }
    std::vector<const Track*> tracks;
    tracks.reserve(workers.all.size());
    for (const Worker& worker : workers.all) tracks.push_back(worker.track);
    const double quiet_probe_ns = usual_probe_ns(tracks);
    for (Worker& worker : workers.all)
      worker.taken = taken_from(*worker.track, quiet_probe_ns, spells[worker.track]);
    return workers;
  }

  EvenWork even;
  Path path;
  Waiting waiting;
};

/// Whether the episode is one stall of many, or a partial view of workers that are late in turn.
bool is_part_of(const Episode& episode, const Delay& delay, const Workers& workers,
                const Axis& windows) {
  const Spell& lead = episode.lead();
  const auto is_lead = [&](size_t worker) { return workers.all[worker].track == lead.track; };
  if (delay.kind == Delay::Kind::dependency || std::ranges::none_of(delay.workers, is_lead))
    return false;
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

/// The threads that meet at barriers for most of the process's life. Others need not share any
/// work.
std::vector<const Track*> team_of(const Process& process) {
  std::vector<const Track*> team;
  for (const Track& track : process.tracks) {
    const Itinerary& itinerary = track.itinerary;
    if (itinerary.meets_threads && itinerary.until_s - itinerary.from_s > process.rank.wall_s / 2)
      team.push_back(&track);
  }
  return team;
}

Workers workers_of(const Step& step) {
  std::vector<const Track*> mains;
  std::ranges::copy_if(step.tracks, std::back_inserter(mains), &Track::main);
  const Process& first = *step.processes.front();
  if (step.processes.size() == 1)
    return gather_workers(Workers::Kind::threads, team_of(first), step.places);
  if (first.world_rank) return gather_workers(Workers::Kind::ranks, mains, step.places);
  // Other processes may be steps of a script, which share no work.
  return first.launcher_size > 1 ? gather_workers(Workers::Kind::processes, mains, step.places)
                                 : Workers{};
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

}  // namespace

WaitingAccount account_for_waiting(const Step& step, std::vector<Episode> episodes,
                                   StandingFindings standing) {
  Workers workers = workers_of(step);
  if (workers.all.empty()) return {findings_of(std::move(standing)), std::move(episodes)};
  const double least_s = std::max(2 * step.least_cost_s, kLeastWaitingShare * workers.span_s());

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
  account.rest = {.transfer_s = waiting.transfer_s,
                  .minor_s = waiting.minor_s,
                  .unexplained_s = waiting.unexplained_s};
  const double left_s = of_ranks ? unclaimed_s(workers, *found, account.episodes) : INFINITY;
  Finding noise;
  if (found->path.is_followed && !standing.placement) {
    noise = noise_finding(workers, waiting);
    noise.lost_s = std::min(noise.lost_s, left_s);
    cost_pulses(step, noise.lost_s, standing.periodic);
    noise.lost_s -= total_lost_s(standing.periodic);
  }
  account.findings = findings_of(std::move(standing));
  const double of_machine_s = total_lost_s(account.findings) + noise.lost_s;
  for (const Delay& delay : waiting.delays) {
    account.findings.push_back(finding_of(delay, workers, found->even, step.places));
  }
  if (noise.lost_s >= least_s) {
    account.findings.push_back(std::move(noise));
  } else {
    account.rest.minor_s += noise.lost_s;
  }
  if (!of_ranks) return account;
  account.rest.unexplained_s = std::max(0.0, left_s - of_machine_s);
  account.rest.work_spans_s = {{workers.from_s, workers.until_s}};
  if (auto finding = find_late_start(workers, least_s))
    account.findings.push_back(std::move(*finding));
  return account;
}

}  // namespace lagline::analysis
