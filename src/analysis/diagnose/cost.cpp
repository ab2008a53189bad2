#include "analysis/diagnose/cost.h"

#include <set>

#include "analysis/diagnose/thresholds.h"
#include "analysis/reduce/causes/causes.h"

namespace lagline::analysis {
namespace {

/// How much longer than usual the lane waited while on its core. Negative if it used up slack.
double change_of_slack_s(const Activity& activity) {
  const double known = 1 - ratio(activity.unknown_wait_s, activity.wait_s);
  return activity.extra_wait_s() - known * activity.stalled_wait_s;
}

}  // namespace

std::vector<const Track*> Episode::tracks() const {
  std::vector<const Track*> all;
  all.reserve(spells.size());
  for (const Spell& spell : spells) all.push_back(spell.track);
  return all;
}

Costs::Costs(const Step& step) : step_(step) {
  for (const Track* track : step.tracks) {
    indices_[track] = lanes_.size();
    Running& lane = lanes_.emplace_back(Running{track, {Sums{}}});
    lane.idle_s = step.bins * step.bin_s - track->rank->start_s - track->rank->wall_s;
    lane.sums.reserve(track->lane.bins.size() + 1);
    for (const Bin& bin : track->lane.bins) {
      Sums sums = lane.sums.back();
      const float unusual_s = bin.wait_s - bin.usual_wait_s;
      sums.extra_wait_s += bin.extra_wait_s();
      sums.unknown_wait_s += bin.unknown_wait_s;
      sums.standstill_s += unusual_s > 0.3 * step.bin_s ? unusual_s : 0;
      sums.own_s += std::min(bin.total_excess_s() + bin.crowded_s - bin.stalled_wait_s,
                             bin.span_s - bin.wait_s - bin.work_s);
      sums.unmeasured_s += bin.work_s - bin.measured_s;
      lane.sums.push_back(sums);
      lane.work_s += bin.work_s;
      lane.idle_s += bin.wait_s - bin.stalled_wait_s;
    }
  }
  for (const Track* track : step.some_tracks()) lanes_[indices_.at(track)].is_asked = true;
}

Costs::Sums Costs::Running::between(size_t from_bin, size_t to_bin) const {
  const auto at = [&](size_t bin) -> const Sums& {
    return sums[std::clamp(bin, track->lane.first_bin, track->lane.end_bin()) -
                track->lane.first_bin];
  };
  const Sums& from = at(from_bin);
  const Sums& to = at(to_bin);
  return {to.extra_wait_s - from.extra_wait_s, to.unknown_wait_s - from.unknown_wait_s,
          to.standstill_s - from.standstill_s, to.own_s - from.own_s,
          to.unmeasured_s - from.unmeasured_s};
}

/// The lane's unusual waiting during the spell, and afterwards: a loosely coupled rank feels a
/// delay only at its next meeting with the culprit, or by ending before it.
double Costs::waited_s(const Running& lane, const Spell& lead) const {
  const Running& culprit = lanes_[indices_.at(lead.track)];
  const Sums during = lane.between(lead.from_bin, lead.to_bin);
  if (lead.extent > kAllAlongExtent) return lane.track->lane.sum(lead.from_bin, lead.to_bin).wait_s;
  // Waiting that has no baseline is unusual as far as the culprit did not share it.
  double unknown_s = 0;
  for (size_t bin = lead.from_bin; during.unknown_wait_s > 0 && bin < lead.to_bin; ++bin) {
    const Bin& own = lead.track->lane.at(bin);
    const float shared_s = std::max(0.0F, own.unknown_wait_s - own.stalled_wait_s);
    unknown_s += std::max(0.0F, lane.track->lane.at(bin).unknown_wait_s - shared_s);
  }
  const auto end_s = [](const Running& of) {
    return of.track->rank->start_s + of.track->rank->wall_s;
  };
  const double later_s = lane.between(lead.to_bin, step_.bins).standstill_s -
                         culprit.between(lead.to_bin, step_.bins).standstill_s +
                         std::max(0.0, end_s(culprit) - end_s(lane));
  return during.extra_wait_s + unknown_s + std::max(0.0, later_s);
}

/// By other rank, and for the culprit's own if `in_own_rank`: what its lanes felt at most. One of
/// the culprit's own rank may wait without making a call.
std::vector<float> Costs::felt_by_others_s(const Episode& episode, double delay_s,
                                           bool in_own_rank) const {
  const Spell& lead = episode.lead();
  const std::vector<const Track*> tracks = episode.tracks();
  const std::set<const Track*> culprits(tracks.begin(), tracks.end());
  const double least_work_s = kLeastShareOfWork * lanes_[indices_.at(lead.track)].work_s;
  std::map<const Rank*, double> by_rank;
  std::set<const Rank*> sharers;
  for (const Running& lane : lanes_) {
    const bool same_rank = lane.track->rank == lead.track->rank;
    // A rank's helper threads need not wait for its main thread.
    const bool is_asked = same_rank ? in_own_rank && !lead.track->main : lane.is_asked;
    if (!is_asked || culprits.contains(lane.track)) continue;
    if (same_rank || lane.work_s >= least_work_s) sharers.insert(lane.track->rank);
    const Sums during = lane.between(lead.from_bin, lead.to_bin);
    double& most_s = by_rank[lane.track->rank];
    most_s = std::max(
        most_s, felt_s({waited_s(lane, lead) + (same_rank ? during.unmeasured_s : 0), during.own_s},
                       delay_s));
  }
  std::vector<float> all_s;
  for (const auto& [rank, most_s] : by_rank) {
    // A master that only hands the work out waits for whatever the job loses, and adds nothing.
    if (sharers.empty() || sharers.contains(rank)) all_s.push_back(most_s);
  }
  return all_s;
}

/// Even if the others took over its work at once, a rank that is never idle costs the job its part
/// of the throughput. That holds for a rank that is slow all along too.
HoldUp Costs::shared_out(const Spell& lead, double delay_s) const {
  if (!lead.track->main) return {delay_s};
  const Running& culprit = lanes_[indices_.at(lead.track)];
  double least_idle_s = culprit.idle_s;
  double workers = 0;
  for (const Running& lane : lanes_) {
    if (!lane.track->main || lane.work_s < culprit.work_s / 2) continue;
    least_idle_s = std::min(least_idle_s, lane.idle_s);
    ++workers;
  }
  const double own_s = std::min<double>(delay_s, culprit.between(lead.from_bin, lead.to_bin).own_s);
  return {delay_s, std::max(0.0, ratio(own_s - (culprit.idle_s - least_idle_s), workers)), workers};
}

/// With no baseline of waiting: the job cannot be quicker than its busiest lane, plus the waiting
/// that even the least idle lane does. Another rank is as busy as the busiest thread of its team.
double Costs::beyond_busiest_s(const Spell& lead) const {
  const double span_s = lead.track->lane.sum(lead.from_bin, lead.to_bin).span_s;
  double most_work_s = 0;
  double least_wait_s = span_s;
  for (const Track* track : step_.tracks) {
    const bool is_in_team = track->itinerary.meets_threads;
    if (track != lead.track && ((!track->main && !is_in_team) || track->rank == lead.track->rank))
      continue;
    const Activity activity = track->lane.sum(lead.from_bin, lead.to_bin);
    most_work_s = std::max<double>(most_work_s, activity.work_s);
    least_wait_s = std::min<double>(least_wait_s, activity.wait_s - activity.stalled_wait_s);
  }
  return span_s - most_work_s - std::max(0.0, least_wait_s);
}

/// Its excess, less the slack that it used up.
double Costs::lost_by_lead_s(const Episode& episode) const {
  const Spell& lead = episode.lead();
  const double own_s = lead.total_s();
  if (lead.extent > kAllAlongExtent) return std::clamp(beyond_busiest_s(lead), 0.0, own_s);

  const Activity activity = lead.track->lane.sum(lead.from_bin, lead.to_bin);
  const double part = std::min(1.0, ratio(own_s, activity.total_excess_s(), 1));
  // Ranks that are held up in turn also wait for each other.
  double most_s = own_s;
  if (rule_of(lead.cause).interrupts) {
    for (size_t i = 1; i < episode.spells.size(); ++i) most_s += episode.spells[i].total_s();
  }
  return std::clamp(own_s + part * change_of_slack_s(activity), 0.0, most_s);
}

std::optional<TeamEffect> Costs::team_effect(const Episode& episode) const {
  return effect_on_team(step_, episode.lead(), lost_by_lead_s(episode));
}

double Costs::alone_s(const Episode& episode) const {
  const Spell& lead = episode.lead();
  const std::optional<TeamEffect> team = team_effect(episode);
  const double lost_s = team ? team->delay_s : lost_by_lead_s(episode);
  if (lead.extent > kAllAlongExtent) {
    return std::max(lost_s, shared_out(lead, team ? lost_s : lead.total_s()).shared_s);
  }
  HoldUp job = shared_out(lead, lost_s);
  job.felt_s = felt_by_others_s(episode, lost_s, !team);
  return job.lost_s();
}

void Costs::share_overlaps(std::vector<Episode>& episodes) const {
  // By bin, then lane. The losses of one lane add up; those of different lanes do not.
  std::map<size_t, std::map<size_t, double>> claims;
  const auto for_each_claim = [&](const Episode& episode, auto visit) {
    const Spell& lead = episode.lead();
    const double first = lead.start_s / step_.bin_s;
    const double last = lead.end_s / step_.bin_s;
    for (size_t bin = first; bin < last; ++bin) {
      const double share =
          (std::min<double>(last, bin + 1) - std::max<double>(first, bin)) / (last - first);
      visit(claims[bin], indices_.at(lead.track), share * episode.lost_s);
    }
  };
  for (const Episode& episode : episodes) {
    for_each_claim(episode,
                   [](auto& lanes, size_t lane, double claim_s) { lanes[lane] += claim_s; });
  }
  for (Episode& episode : episodes) {
    double granted_s = 0;
    for_each_claim(episode, [&](auto& lanes, size_t lane, double claim_s) {
      double most_s = 0, weights = 0;
      for (const auto& [other, other_s] : lanes) {
        most_s = std::max(most_s, other_s);
        weights += std::pow(other_s, 3);
      }
      granted_s += most_s * ratio(std::pow(lanes[lane], 2) * claim_s, weights);
    });
    episode.lost_s = granted_s;
  }
}

std::vector<Victim> Costs::victims(const Episode& episode) const {
  std::set<const Rank*> culprits;
  for (const Spell& spell : episode.spells) culprits.insert(spell.track->rank);
  std::vector<Victim> found;
  for (const Running& lane : lanes_) {
    if (!lane.track->main || culprits.contains(lane.track->rank)) continue;
    const double waited = waited_s(lane, episode.lead());
    if (waited >= 0.4 * episode.lost_s) found.push_back({lane.track, waited});
  }
  std::stable_sort(found.begin(), found.end(),
                   [](const Victim& a, const Victim& b) { return a.waited_s > b.waited_s; });
  return found;
}

}  // namespace lagline::analysis
