#include "analysis/verdicts.h"

#include <fmt/format.h>

#include <utility>

#include "analysis/statistics.h"
#include "analysis/wording.h"

namespace lagline::analysis {
namespace {

/// A change that takes this share of the run, from its start or to its end, is a phase.
constexpr double kPhaseExtent = 0.25;

bool share_bins(const Spell& a, const Spell& b) {
  return a.from_bin < b.to_bin && b.from_bin < a.to_bin;
}

/// An unexplained spell that comes and goes with a witnessed one on the same rank is its effect: on
/// the same lane, what the witness does not see; on another, waiting that makes no call.
void absorb_effects(std::vector<Spell>& of_rank) {
  for (Spell& effect : of_rank) {
    if (effect.cause != Cause::unexplained) continue;
    for (Spell& spell : of_rank) {
      if (spell.cause == Cause::unexplained || overlap_of(spell, effect) < 0.5 ||
          spell.total_s() < 0.4 * effect.total_s()) {
        continue;
      }
      if (spell.track == effect.track) {
        spell.excess_s.of(Cause::unexplained) +=
            spell.track->lane.sum(spell.from_bin, spell.to_bin).excess_s.of(Cause::unexplained);
      }
      effect.excess_s = {};
      break;
    }
  }
  std::erase_if(of_rank, [](const Spell& spell) { return spell.total_s() <= 0; });
}

/// Adds the causes that were too weak for spells of their own, but rose with this one.
void add_lesser_causes(Spell& spell, const std::vector<Spell>& of_rank) {
  const Lane& lane = spell.track->lane;
  const Activity within = lane.sum(spell.from_bin, spell.to_bin);
  Activity outside = lane.total();
  outside.add(within, -1);
  // A core's speed wanders whatever else happens. Next to a direct witness, that is no part of it.
  const bool direct = spell.cause == Cause::preempted || spell.cause == Cause::blocked ||
                      spell.cause == Cause::io || spell.cause == Cause::network;
  const double least_s = (direct ? 0.15 : 0.03) * spell.excess_s.of(spell.cause);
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

/// The ranks that work beside the spell's, and how many of them grew much as it did.
std::pair<size_t, size_t> peers_that_grew(const Step& step, const Spell& spell,
                                          const Activity& own) {
  constexpr size_t kMostLooked = 64;
  size_t peers = 0, grew = 0;
  const size_t stride = step.tracks.size() / kMostLooked | 1;
  for (size_t i = 0; i < step.tracks.size(); i += stride) {
    const Track& track = *step.tracks[i];
    if (track.rank == spell.track->rank || track.lane.kind != spell.track->lane.kind ||
        track.main != spell.track->main) {
      continue;
    }
    const Activity other = track.lane.sum(spell.from_bin, spell.to_bin);
    if (other.measured_s < own.measured_s / 4) continue;
    ++peers;
    grew += own_growth(other) >= 0.4 * own_growth(own) ? 1 : 0;
  }
  return {peers, grew};
}

void judge_unexplained(const Step& step, Spell& spell) {
  const Activity own = spell.track->lane.sum(spell.from_bin, spell.to_bin);
  const double larger = ratio(own.sized_s, own.measured_s, 1) - 1;
  const auto [peers, grew] = peers_that_grew(step, spell, own);
  const bool phase = (spell.from_start || spell.to_end) && spell.extent >= kPhaseExtent;
  const bool watched = spell.track->witnessed || spell.track->lane.kind == Lane::Kind::gpu;
  if (larger >= std::max(0.05, own_growth(own) / 3)) {
    spell.sign = fmt::format("its calls carried {} more bytes", percent_text(larger));
  } else if (watched && peers > 0 && grew >= 0.8 * peers) {
    spell.sign = "all ranks changed alike, and no witness saw anything";
  } else if (watched && peers == 0 && phase) {
    spell.sign = "the change lasted, and no witness saw anything";
  } else {
    if (phase) spell.track->lasting_s += std::exchange(spell.excess_s, {}).of(Cause::unexplained);
    return;
  }
  spell.cause = Cause::more_work;
  spell.excess_s.of(Cause::more_work) += std::exchange(spell.excess_s.of(Cause::unexplained), 0);
}

}  // namespace

std::vector<Spell> judged_spells(Step& step) {
  std::vector<Spell> spells;
  for (Process* process : step.processes) {
    std::vector<Spell> of_rank;
    for (Track& track : process->tracks) {
      for (const Spell& spell : find_spells(track)) {
        if (spell.total_s() >= step.least_cost_s / 2) of_rank.push_back(spell);
      }
    }
    absorb_effects(of_rank);
    for (Spell spell : of_rank) {
      add_lesser_causes(spell, of_rank);
      if (spell.cause == Cause::more_work)
        spell.sign = "its calls were larger than before and after";
      spells.push_back(std::move(spell));
    }
  }
  for (Spell& spell : spells) {
    if (spell.cause == Cause::unexplained) judge_unexplained(step, spell);
  }
  std::erase_if(spells, [](const Spell& spell) { return spell.total_s() <= 0; });
  std::stable_sort(spells.begin(), spells.end(),
                   [](const Spell& a, const Spell& b) { return a.total_s() > b.total_s(); });
  return spells;
}

bool is_warm_up(const Spell& spell) {
  const bool own = spell.cause == Cause::unexplained || spell.cause == Cause::more_work ||
                   spell.cause == Cause::page_faults || spell.cause == Cause::blocked ||
                   spell.cause == Cause::io || spell.cause == Cause::network;
  return own && spell.from_start && spell.extent < kPhaseExtent;
}

}  // namespace lagline::analysis
