#include "analysis/diagnose/repeats.h"

#include "analysis/base/statistics.h"
#include "analysis/diagnose/thresholds.h"
#include "analysis/reduce/causes/causes.h"

namespace lagline::analysis {
namespace {

bool is_worth_a_row(const WasteLoss& waste, double lost_s) {
  return lost_s >= std::max(waste.rule.least_s, waste.rule.least_share * waste.found.result.wall_s);
}

/// By how much there was more of the waste on these ranks between two seconds than at other times.
double grown_s(const WasteLoss& waste, const std::vector<int>& ranks, double start_s,
               double end_s) {
  const Result& result = waste.found.result;
  double inside_s = 0, outside_s = 0;
  for (const auto& [process, sample] : waste.found.held) {
    if (result.has_launcher && !std::ranges::binary_search(ranks, process->source.rank)) continue;
    (sample.time_s >= start_s && sample.time_s <= end_s ? inside_s : outside_s) += sample.weight_s;
  }
  const double share = (end_s - start_s) / result.wall_s;
  // What fills that time has those seconds, however much there is of it elsewhere.
  const bool fills = inside_s >= kNearlyAll * (end_s - start_s);
  return share > kAllAlongExtent || fills ? inside_s : inside_s - outside_s * share / (1 - share);
}

Incident with_cause_of(const WasteLoss& waste, Cause cause, Incident incident) {
  // Sleep in code that has no baseline is known only by its time.
  if (incident.cause == cause && cause == Cause::blocked) incident.where = waste.finding.where;
  if (incident.cause == cause) return incident;
  incident.cause = cause;
  incident.breakdown = {};
  incident.breakdown.of(cause) = incident.lost_s;
  incident.where = waste.finding.where;
  incident.evidence = {waste.finding.evidence};
  incident.advice = waste.finding.advice;
  return incident;
}

/// Takes from the finding what incidents keep, and returns the incidents that stay.
std::vector<Incident> incidents_beside(const WasteLoss& waste, Finding& finding,
                                       const std::vector<Incident>& incidents) {
  const bool is_told = waste.rule.is_start_up || is_worth_a_row(waste, finding.lost_s);
  const double wall_s = waste.found.result.wall_s;
  std::vector<Incident> kept;
  for (const Incident& incident : incidents) {
    const bool may_be_it = incident.step == finding.step && (rule_of(incident.cause).may_be_own ||
                                                             incident.cause == waste.rule.cause);
    const double same_s =
        may_be_it ? grown_s(waste, incident.ranks, incident.start_s, incident.end_s) : 0;
    const bool is_in_same_code = may_be_it && rule_of(incident.cause).may_be_own && same_s > 0 &&
                                 !incident.where.function.empty() &&
                                 incident.where.function == finding.where.function;
    const bool is_same = same_s >= incident.lost_s / 2 || is_in_same_code;
    const bool passes = incident.end_s - incident.start_s <= wall_s / 2;
    // A slow disk is the machine's doing, however much the program writes.
    const bool is_machines = !rule_of(incident.cause).may_be_own;
    // What is left of the waste must not vanish for being too small.
    const double left_s = finding.lost_s - same_s;
    const bool stands_out =
        passes && same_s >= waste.finding.lost_s / 2 &&
        (is_worth_a_row(waste, left_s) || same_s >= kNearlyAll * waste.finding.lost_s);
    if (is_same && waste.rule.cause && (stands_out || is_machines || !is_told)) {
      kept.push_back(with_cause_of(waste, *waste.rule.cause, incident));
      finding.lost_s -= std::min(same_s, incident.lost_s);
    } else if (!is_same || !is_told) {
      kept.push_back(incident);
    }
  }
  return kept;
}

/// Of the samples taken while the finding's stalls held the job up.
bool fills_stalls(const WasteLoss& waste, const Finding& other) {
  constexpr double kMostOfStall = 0.6;
  double all_s = 0, wasted_s = 0;
  for (const SampledProcess* process : waste.processes) {
    const int rank = process->source.rank;
    for (const KeptSample& sample : process->samples) {
      const auto next = std::ranges::upper_bound(other.moments, Moment{rank, sample.time_s});
      if (next == other.moments.begin() || next[-1].rank != rank ||
          next[-1].end_s < sample.time_s || sample.thread != 0) {
        continue;
      }
      all_s += sample.weight_s;
      wasted_s += sample.waste == waste.kind ? sample.weight_s : 0;
    }
  }
  return all_s > 0 && wasted_s >= kMostOfStall * all_s;
}

bool is_of_waiting(const Finding& finding) {
  return finding.kind.ends_with("imbalance") || finding.kind == "stragglers" ||
         finding.kind == "dependency";
}

/// Stalls are timed exactly, so their gain is surer than the samples'.
void take_over_stalls(const WasteLoss& waste, Finding& finding, std::vector<Finding>& others) {
  double stalls_s = 0;
  std::erase_if(others, [&](const Finding& other) {
    if (other.step != finding.step || other.moments.empty() || !fills_stalls(waste, other) ||
        !is_worth_a_row(waste, other.lost_s)) {
      return false;
    }
    stalls_s += other.lost_s;
    if (other.is_in_turn && other.threads.empty()) {
      std::tie(finding.ranks, finding.is_in_turn) = std::tie(other.ranks, other.is_in_turn);
      std::tie(finding.start_s, finding.end_s) = std::tie(other.start_s, other.end_s);
      finding.lost_s = std::min(finding.lost_s, finding.lost_s - waste.waiting_s + other.lost_s);
    }
    return true;
  });
  finding.lost_s = std::max(finding.lost_s, stalls_s);
}

/// The findings of waiting and of warm-up, less what the waste explains of them.
std::vector<Finding> findings_beside(const WasteLoss& waste, const Finding& finding,
                                     double waiting_s, const std::vector<Finding>& others) {
  std::vector<Finding> kept;
  for (const Finding& other : others) {
    double same_s = 0;
    const bool shares_ranks =
        other.step == finding.step &&
        std::ranges::find_first_of(other.ranks, finding.ranks) != other.ranks.end();
    if (shares_ranks && is_of_waiting(other)) {
      const bool same_code =
          !other.where.function.empty() && other.where.function == finding.where.function;
      same_s =
          std::min(other.lost_s, same_code && !other.threads.empty() ? finding.lost_s : waiting_s);
      waiting_s = std::max(0.0, waiting_s - same_s);
    } else if (shares_ranks && other.start_s && other.end_s &&
               (other.kind == "warm-up" || other.kind == finding.kind)) {
      same_s = std::max(0.0, grown_s(waste, other.ranks, *other.start_s, *other.end_s));
    }
    if (same_s <= other.lost_s / 2) kept.emplace_back(other).lost_s -= same_s;
  }
  return kept;
}

}  // namespace

Losses joined_with(Losses losses, const WasteLoss& waste) {
  Finding finding = waste.finding;
  losses.incidents = incidents_beside(waste, finding, losses.incidents);
  const size_t before = losses.findings.size();
  take_over_stalls(waste, finding, losses.findings);
  if (!is_worth_a_row(waste, finding.lost_s)) {
    if (waste.rule.is_start_up && is_worth_a_row(waste, finding.at_most_s))
      losses.start_up = finding;
    return losses;
  }
  const double waiting_s = losses.findings.size() < before ? 0 : waste.waiting_s;
  losses.findings = findings_beside(waste, finding, waiting_s, losses.findings);
  losses.findings.push_back(std::move(finding));
  return losses;
}

std::vector<Finding> without_repeats(const std::vector<Finding>& findings) {
  const auto is_waiting = [](const Finding& each) { return each.kind == "imbalance"; };
  std::vector<Finding> kept;
  for (const Finding& finding : findings) {
    double explained_s = 0;
    for (const Finding& other : findings) {
      const bool explains =
          other.is_of_device && !is_waiting(other) && other.step == finding.step &&
          std::ranges::find_first_of(other.ranks, finding.ranks) != other.ranks.end();
      explained_s += explains && finding.is_of_device && is_waiting(finding) ? other.lost_s : 0;
    }
    if (explained_s > finding.lost_s / 2) continue;
    kept.emplace_back(finding).lost_s -= explained_s;
  }
  return kept;
}

}  // namespace lagline::analysis
