#include "analysis/diagnose/verdicts.h"

#include <fmt/format.h>

#include <set>
#include <utility>

#include "analysis/base/statistics.h"
#include "analysis/base/wording.h"
#include "analysis/diagnose/thresholds.h"
#include "analysis/reduce/causes/causes.h"

namespace lagline::analysis {
namespace {

constexpr std::string_view kAllAlike = "all ranks changed alike, and no witness saw anything";

bool share_bins(const Spell& a, const Spell& b) {
  return a.from_bin < b.to_bin && b.from_bin < a.to_bin;
}

/// Whether one spell goes on for a good while without the other, and as strongly.
bool goes_on_alone(const Spell& spell, const Spell& other) {
  const Lane& lane = spell.track->lane;
  const Activity whole = lane.sum(spell.from_bin, spell.to_bin);
  const Activity shared =
      lane.sum(std::max(spell.from_bin, other.from_bin), std::min(spell.to_bin, other.to_bin));
  const double alone_s = whole.span_s - shared.span_s;
  const double alone_excess_s = whole.excess_s.of(spell.cause) - shared.excess_s.of(spell.cause);
  return alone_s > std::max(0.35, 0.2 * whole.span_s) &&
         alone_excess_s / alone_s > 0.6 * ratio(shared.excess_s.of(spell.cause), shared.span_s);
}

bool is_intrusion(const Spell& spell) {
  const auto is_it = [&](const Intrusion& found) {
    return overlap_of(spell, {.start_s = found.start_s, .end_s = found.end_s}) >= 0.5;
  };
  return std::any_of(spell.track->intrusions.begin(), spell.track->intrusions.end(), is_it);
}

/// An unexplained spell that comes and goes with a witnessed one on the same rank is its effect: on
/// the same lane, what the witness does not see; on another, waiting that makes no call.
bool is_effect_of(const Spell& effect, const Spell& spell) {
  // The speed probe only stands in for the work, so it must explain more to name the cause.
  const double least = spell.cause == Cause::slow_core ? 0.7 : 0.4;
  return spell.cause != Cause::unexplained && overlap_of(spell, effect) >= 0.5 &&
         spell.total_s() >= least * effect.total_s() && !goes_on_alone(effect, spell) &&
         !goes_on_alone(spell, effect) && !is_intrusion(effect);
}

Spell* source_of(const Spell& effect, std::vector<Spell>& of_rank) {
  const auto found = std::find_if(of_rank.begin(), of_rank.end(),
                                  [&](const Spell& spell) { return is_effect_of(effect, spell); });
  return found != of_rank.end() ? &*found : nullptr;
}

/// What another rank has at the same time without any witness is no effect of this rank's.
void absorb_effects(std::vector<std::vector<Spell>>& by_rank) {
  constexpr size_t kMostLooked = 64;
  std::vector<const Spell*> unwitnessed;
  std::vector<std::pair<Spell*, Spell*>> effects;
  for (std::vector<Spell>& of_rank : by_rank) {
    for (Spell& spell : of_rank) {
      if (spell.cause != Cause::unexplained) continue;
      if (Spell* source = source_of(spell, of_rank)) {
        effects.emplace_back(&spell, source);
      } else if (unwitnessed.size() < kMostLooked) {
        unwitnessed.push_back(&spell);
      }
    }
  }
  for (const auto& pair : effects) {
    Spell& effect = *pair.first;
    Spell& source = *pair.second;
    const auto is_alike = [&](const Spell* other) {
      return other->track->rank != effect.track->rank && overlap_of(*other, effect) >= 0.6;
    };
    if (std::any_of(unwitnessed.begin(), unwitnessed.end(), is_alike)) continue;
    if (source.track == effect.track) {
      source.excess_s.of(Cause::unexplained) +=
          source.track->lane.sum(source.from_bin, source.to_bin).excess_s.of(Cause::unexplained);
    }
    effect.excess_s = {};
  }
  for (std::vector<Spell>& of_rank : by_rank) {
    std::erase_if(of_rank, [](const Spell& spell) { return spell.total_s() <= 0; });
  }
}

/// Adds the causes that were too weak for spells of their own, but rose with this one.
void add_lesser_causes(Spell& spell, const std::vector<Spell>& of_rank) {
  const Lane& lane = spell.track->lane;
  const Activity within = lane.sum(spell.from_bin, spell.to_bin);
  Activity outside = lane.total();
  outside.add(within, -1);
  // A core's speed wanders whatever else happens. Next to a direct witness, that is no part of it.
  const double least_s =
      (rule_of(spell.cause).is_timed ? 0.15 : 0.03) * spell.excess_s.of(spell.cause);
  for (size_t index = 0; index < kCauses; ++index) {
    const auto has_own = [&](const Spell& other) {
      return other.track == spell.track && other.excess_s[index] > 0 &&
             other.cause == static_cast<Cause>(index) && share_bins(other, spell);
    };
    if (spell.excess_s[index] != 0 || std::any_of(of_rank.begin(), of_rank.end(), has_own))
      continue;
    const double background = ratio(std::max(0.0F, outside.excess_s[index]), outside.work_s);
    const double risen_s = within.excess_s[index] - background * within.work_s;
    if (risen_s >= least_s && risen_s < spell.excess_s.of(spell.cause))
      spell.excess_s[index] = risen_s;
  }
}

double own_growth(const Activity& activity) {
  return ratio(activity.excess_s.of(Cause::unexplained) + activity.excess_s.of(Cause::more_work),
               activity.measured_s);
}

bool is_peer(const Track& other, const Track& own) {
  return other.rank != own.rank && other.lane.kind == own.lane.kind && other.main == own.main;
}

bool works_beside(const Activity& other, const Activity& own) {
  return other.measured_s >= own.measured_s / 4;
}

bool grew_alike(const Activity& other, const Activity& own) {
  return own_growth(other) >= 0.4 * own_growth(own);
}

/// The ranks that work beside the spell's, and how many of them grew much as it did.
std::pair<size_t, size_t> peers_that_grew(const Step& step, const Spell& spell,
                                          const Activity& own) {
  size_t peers = 0, grew = 0;
  for (const Track* each : step.some_tracks()) {
    const Track& track = *each;
    if (!is_peer(track, *spell.track)) continue;
    const Activity other = track.lane.sum(spell.from_bin, spell.to_bin);
    if (!works_beside(other, own)) continue;
    ++peers;
    grew += grew_alike(other, own) ? 1 : 0;
  }
  return {peers, grew};
}

/// Whether a thread that it meets at barriers kept its pace.
bool lags_in_team(const Step& step, const Spell& spell, const Activity& own) {
  const auto kept_pace = [&](const Track* mate) {
    if (mate->rank != spell.track->rank || !mate->itinerary.meets_threads) return false;
    const Activity other = mate->lane.sum(spell.from_bin, spell.to_bin);
    return works_beside(other, own) && !grew_alike(other, own);
  };
  return spell.track->itinerary.meets_threads && std::ranges::any_of(step.tracks, kept_pace);
}

void judge_unexplained(const Step& step, Spell& spell) {
  if (is_intrusion(spell)) return;
  const Activity own = spell.track->lane.sum(spell.from_bin, spell.to_bin);
  const double larger = ratio(own.sized_s, own.measured_s, 1) - 1;
  const auto [peers, grew] = peers_that_grew(step, spell, own);
  const bool phase = (spell.from_start || spell.to_end) && spell.extent >= kPhaseShare;
  const bool watched = spell.track->witnessed || spell.track->lane.kind == Lane::Kind::gpu;
  if (larger >= std::max(0.05, own_growth(own) / 3)) {
    spell.sign = fmt::format("its calls carried {} more bytes", percent_text(larger));
  } else if (phase && lags_in_team(step, spell, own)) {
    // The waiting for it tells of that, as an imbalance with its start and end.
    spell.excess_s = {};
    return;
  } else if (watched && peers > 0 && grew >= 0.8 * peers) {
    spell.sign = kAllAlike;
  } else if (watched && peers == 0 && phase) {
    spell.sign = "the change lasted, and no witness saw anything";
  } else {
    // So does the waiting for a rank.
    if ((phase || spell.from_start) && spell.track->main && peers > 0) spell.excess_s = {};
    return;
  }
  spell.cause = Cause::more_work;
  spell.excess_s.of(Cause::more_work) += std::exchange(spell.excess_s.of(Cause::unexplained), 0);
}

/// What all ranks did alike may have stayed under the threshold on some. They are culprits too.
void add_those_alike(const Step& step, std::vector<Spell>& spells) {
  std::vector<Spell> leads;
  for (const Spell& spell : spells) {
    const auto covers = [&](const Spell& lead) { return share_bins(lead, spell); };
    if (spell.sign == kAllAlike && std::none_of(leads.begin(), leads.end(), covers))
      leads.push_back(spell);
  }
  for (const Spell& lead : leads) {
    std::set<const Track*> present;
    for (const Spell& spell : spells) {
      if (spell.cause == Cause::more_work && share_bins(spell, lead)) present.insert(spell.track);
    }
    const Activity own = lead.track->lane.sum(lead.from_bin, lead.to_bin);
    for (Track* track : step.tracks) {
      if (present.contains(track) || !is_peer(*track, *lead.track)) continue;
      const Activity other = track->lane.sum(lead.from_bin, lead.to_bin);
      if (!works_beside(other, own) || !grew_alike(other, own)) continue;
      Spell& spell = spells.emplace_back(lead);
      spell.track = track;
      spell.excess_s = {};
      spell.excess_s.of(Cause::more_work) =
          std::min(lead.total_s(), own_growth(other) * other.measured_s);
    }
  }
}

void sort_by_size(std::vector<Spell>& spells) {
  std::erase_if(spells, [](const Spell& spell) { return spell.total_s() <= 0; });
  std::stable_sort(spells.begin(), spells.end(),
                   [](const Spell& a, const Spell& b) { return a.total_s() > b.total_s(); });
}

}  // namespace

std::vector<Spell> judged_spells(Step& step) {
  std::vector<std::vector<Spell>> by_rank;
  for (Process* process : step.processes) {
    std::vector<Spell>& of_rank = by_rank.emplace_back();
    for (Track& track : process->tracks) {
      for (const Spell& spell : find_spells(track)) {
        if (spell.total_s() >= step.least_cost_s / 2) of_rank.push_back(spell);
      }
    }
  }
  absorb_effects(by_rank);
  std::vector<Spell> spells;
  for (const std::vector<Spell>& of_rank : by_rank) {
    for (Spell spell : of_rank) {
      add_lesser_causes(spell, of_rank);
      if (spell.cause == Cause::more_work) {
        spell.sign = spell.track->counts_instructions
                         ? "it ran more instructions than before and after"
                         : "its calls were larger than before and after";
      }
      if (spell.cause == Cause::unexplained) judge_unexplained(step, spell);
      spells.push_back(std::move(spell));
    }
  }
  sort_by_size(spells);
  add_those_alike(step, spells);
  sort_by_size(spells);
  return spells;
}

}  // namespace lagline::analysis
