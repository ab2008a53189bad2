#include "analysis/diagnose/incidents.h"

#include <fmt/format.h>

#include <set>

#include "analysis/base/wording.h"
#include "analysis/diagnose/evidence.h"
#include "analysis/diagnose/network.h"
#include "analysis/diagnose/peers.h"
#include "analysis/diagnose/thresholds.h"
#include "analysis/diagnose/verdicts.h"
#include "analysis/diagnose/waiting.h"
#include "analysis/reduce/causes/causes.h"

namespace lagline::analysis {
namespace {

/// What one host or file system does to several ranks begins and ends at about the same time. What
/// the program does to all of them may be seen sooner on some.
bool belong_together(const Spell& lead, const Spell& spell) {
  if (lead.cause != spell.cause || lead.track == spell.track) return false;
  if (lead.cause == Cause::more_work || lead.cause == Cause::network) {
    return std::min(lead.end_s, spell.end_s) - std::max(lead.start_s, spell.start_s) >=
           spell.length_s() / 2;
  }
  const bool shared = lead.track->rank->host == spell.track->rank->host || lead.cause == Cause::io;
  return overlap_of(lead, spell) >= (shared ? 0.7 : 0.85) && spell.total_s() >= lead.total_s() / 3;
}

std::vector<Episode> group_spells(std::vector<Spell> spells) {
  std::vector<Episode> episodes;
  for (Spell& spell : spells) {
    const auto home = std::find_if(episodes.begin(), episodes.end(), [&](const Episode& episode) {
      return belong_together(episode.lead(), spell);
    });
    if (home != episodes.end()) {
      home->spells.push_back(std::move(spell));
    } else if (episodes.size() < kMostEpisodes) {
      episodes.push_back({{std::move(spell)}});
    }
  }
  // A rank that only waited for those at a slow link finds its own transfers a little slower too.
  for (Episode& episode : episodes) {
    if (episode.lead().cause != Cause::network) continue;
    const double least_s = episode.lead().total_s() / 4;
    std::erase_if(episode.spells, [&](const Spell& spell) { return spell.total_s() < least_s; });
  }
  return episodes;
}

/// Both ends of a slow link are its culprits, even if one of them never waits. In a collective, any
/// member may be one.
void add_far_ends(const Step& step, const Episode& episode, std::set<int>& ranks) {
  const Spell& lead = episode.lead();
  std::vector<const SlowTransfers*> within;
  for (const SlowTransfers& slow : step.slow_transfers) {
    const double shared_s = std::min(slow.end_s, lead.end_s) - std::max(slow.start_s, lead.start_s);
    if (ranks.contains(slow.track->rank->rank) && shared_s > lead.length_s() / 2) {
      within.push_back(&slow);
    }
  }
  const auto worst = std::ranges::max_element(within, {}, &SlowTransfers::excess_s);
  std::set<uint32_t> contexts;
  for (const SlowTransfers* slow : within) {
    if (!slow->counts_beside(**worst)) continue;
    ranks.insert(slow->suspects.begin(), slow->suspects.end());
    if (slow->context != 0) contexts.insert(slow->context);
  }
  for (const auto& [context, members] : step.members) {
    if (contexts.contains(context)) ranks.insert(members.begin(), members.end());
  }
}

void name_culprits(const Step& step, const Episode& episode, Incident& incident) {
  std::set<int> ranks;
  std::set<std::string> hosts, lanes;
  for (const Spell& spell : episode.spells) {
    ranks.insert(spell.track->rank->rank);
    if (!spell.track->lane.name.empty()) lanes.insert(spell.track->lane.name);
  }
  if (incident.cause == Cause::network) add_far_ends(step, episode, ranks);
  for (const Process* process : step.processes) {
    if (ranks.contains(process->rank.rank)) hosts.insert(process->rank.host);
  }
  const size_t residents =
      std::count_if(step.processes.begin(), step.processes.end(),
                    [&](const Process* p) { return hosts.contains(p->rank.host); });
  incident.whole_hosts =
      residents == ranks.size() && residents > hosts.size() && incident.cause != Cause::more_work;
  incident.ranks.assign(ranks.begin(), ranks.end());
  incident.hosts.assign(hosts.begin(), hosts.end());
  incident.lanes.assign(lanes.begin(), lanes.end());
}

/// By rank and thread.
std::vector<ThreadName> names_of_threads(const Step& step,
                                         const std::vector<const Track*>& tracks) {
  std::set<std::pair<const Rank*, uint32_t>> wanted;
  for (const Track* track : tracks) {
    if (track->lane.kind == Lane::Kind::thread) wanted.emplace(track->rank, track->thread);
  }
  std::vector<ThreadName> names;
  for (const Process* process : step.processes) {
    for (const Thread& thread : process->threads) {
      if (!wanted.contains({&process->rank, thread.thread})) continue;
      names.push_back({process->rank.rank, thread.thread, thread.tid, thread.name});
    }
  }
  return names;
}

void name_threads(const Step& step, const Episode& episode, const Costs& costs,
                  Incident& incident) {
  const std::vector<const Track*> culprits = episode.tracks();
  incident.threads = names_of_threads(step, culprits);
  const std::optional<TeamEffect> team = costs.team_effect(episode);
  std::vector<Victim> waiters = team ? team->waiters : std::vector<Victim>();
  for (const Victim& bystander : waiting_bystanders(step, episode.lead(), episode.lost_s)) {
    waiters.push_back(bystander);
  }
  std::erase_if(waiters, [&](const Victim& waiter) {
    return std::find(culprits.begin(), culprits.end(), waiter.track) != culprits.end();
  });
  std::vector<const Track*> tracks;
  tracks.reserve(waiters.size());
  for (const Victim& waiter : waiters) tracks.push_back(waiter.track);
  incident.victim_threads = names_of_threads(step, tracks);
  describe_threads(step, episode, team, waiters, incident);
}

Incident incident_of(const Step& step, const Episode& episode, const Costs& costs) {
  const Spell& lead = episode.lead();
  const Rank& rank = *lead.track->rank;
  Incident incident{.start_s = lead.start_s,
                    .end_s = std::clamp(rank.start_s + rank.wall_s, lead.start_s, lead.end_s),
                    .step = rank.step,
                    .cause = lead.cause,
                    .lost_s = episode.lost_s,
                    .excess_s = lead.total_s()};
  for (size_t cause = 0; cause < kCauses; ++cause) {
    incident.breakdown[cause] = episode.lost_s * lead.excess_s[cause] / lead.total_s();
  }
  const Activity during = lead.track->lane.sum(lead.from_bin, lead.to_bin);
  incident.at_most_s =
      std::max(episode.lost_s, std::min(lead.length_s(), episode.lost_s + during.work_s));
  name_culprits(step, episode, incident);
  std::vector<Victim> victims = costs.victims(episode);
  std::erase_if(victims, [&](const Victim& victim) {
    return std::binary_search(incident.ranks.begin(), incident.ranks.end(),
                              victim.track->rank->rank);
  });
  for (const Victim& victim : victims) incident.victims.push_back(victim.track->rank->rank);
  std::sort(incident.victims.begin(), incident.victims.end());
  describe(step, episode, victims, incident);
  name_threads(step, episode, costs, incident);
  return incident;
}

bool is_warm_up(const Step& step, const Episode& episode) {
  const Spell& lead = episode.lead();
  const CauseRule& rule = rule_of(lead.cause);
  if (!lead.from_start || lead.extent >= kPhaseShare) return false;
  if (lead.length_s() <= kLongestWarmUpS) {
    return rule.may_be_own || lead.cause == Cause::io || lead.cause == Cause::network;
  }
  return rule.may_be_own && !rule.is_timed &&
         2 * ranks_of(episode.tracks()).size() > step.processes.size();
}

/// Imports, the first steps and the end take their time in ways that no step repeats.
bool is_set_up(const Step& step, const Episode& episode) {
  const Spell& lead = episode.lead();
  const std::optional<Loop>& loop = step.loop;
  if (!loop || !loop->is_training || !(rule_of(lead.cause).may_be_own || lead.cause == Cause::io))
    return false;
  return std::min(lead.end_s, loop->end_s) - std::max(lead.start_s, loop->start_s) <
         lead.length_s() / 2;
}

/// Their kernels and transfers then take as long as the others let them.
bool ranks_share_gpu(const Step& step) {
  const auto has_fellow = [&](const Track* track) {
    return track->lane.kind == Lane::Kind::gpu &&
           std::ranges::any_of(track->lane.remarks, [&](const Remark& remark) {
             return step.is_of_own(*track, remark);
           });
  };
  return step.processes.front()->exchanges.rounds && std::ranges::any_of(step.tracks, has_fellow);
}

/// What a training job's parts do to each other is no disturbance. Its libraries' threads mostly
/// wait for work, and for how long is not up to them.
bool is_own_doing(const Step& step, const Episode& episode, bool shares_gpu) {
  const Spell& lead = episode.lead();
  const bool is_on_gpu = lead.track->lane.kind == Lane::Kind::gpu;
  if (shares_gpu &&
      (lead.cause == Cause::network || (is_on_gpu && lead.cause != Cause::gpu_throttled)))
    return true;
  return step.loop && step.loop->is_training && !is_on_gpu && !lead.track->main &&
         rule_of(lead.cause).may_be_own;
}

Finding warm_up_finding(const Incident& incident) {
  return {.kind = "warm-up",
          .ranks = incident.ranks,
          .lost_s = incident.lost_s,
          .where = incident.where,
          .evidence = fmt::format("for the first {} of work, {}",
                                  seconds_text(incident.end_s - incident.start_s),
                                  incident.evidence.front()),
          .advice = "Leave the first steps out of timings; a longer run pays this only once.",
          .at_most_s = incident.at_most_s,
          .start_s = incident.start_s,
          .end_s = incident.end_s,
          .step = incident.step};
}

}  // namespace

Undisputed find_variance(Step& step, Result& result) {
  StandingFindings standing = find_standing(step);
  explain_by_transfers(step);
  compare_with_peers(step);
  std::vector<Episode> episodes = group_spells(judged_spells(step));
  if (episodes.size() == kMostEpisodes) {
    result.notes.push_back(fmt::format(
        "only the {} largest slow spells were weighed as incidents; the others count as waiting",
        count_text(kMostEpisodes)));
  }
  const bool shares_gpu = ranks_share_gpu(step);
  std::erase_if(episodes, [&](const Episode& episode) {
    return is_set_up(step, episode) || is_own_doing(step, episode, shares_gpu);
  });
  std::optional<Costs> costs;
  if (!episodes.empty()) {
    costs.emplace(step);
    const auto cheap = [&](const Episode& episode) {
      return !(episode.lost_s >= step.least_cost_s);
    };
    for (Episode& episode : episodes) episode.lost_s = costs->alone_s(episode);
    std::erase_if(episodes, cheap);
    costs->share_overlaps(episodes);
    std::erase_if(episodes, cheap);
  }

  WaitingAccount waiting = account_for_waiting(step, std::move(episodes), std::move(standing));
  std::ranges::move(waiting.findings, std::back_inserter(result.findings));
  for (const Episode& episode : waiting.episodes) {
    Incident incident = incident_of(step, episode, *costs);
    if (is_warm_up(step, episode)) {
      result.findings.push_back(warm_up_finding(incident));
    } else {
      result.incidents.push_back(std::move(incident));
    }
  }
  if (waiting.rest.work_spans_s.empty() && step.loop && step.loop->is_training) {
    waiting.rest.work_spans_s = {{step.loop->start_s, step.loop->end_s}};
  }
  return waiting.rest;
}

}  // namespace lagline::analysis
