#include "analysis/diagnose/teams.h"

#include "analysis/base/statistics.h"
#include "analysis/diagnose/hold_up.h"

namespace lagline::analysis {
namespace {

constexpr double kWaitedShare = 0.4;

/// Outside waiting calls, whether on its core or not.
double active_s(const Activity& activity) { return activity.span_s - activity.wait_s; }

/// Waiting that has no baseline, as far as the thread was not held up itself meanwhile.
double unknown_idle_s(const Activity& activity) {
  return std::max(0.0F, activity.unknown_wait_s - activity.stalled_wait_s);
}

bool is_regular(const Activity& activity) { return activity.measured_s >= activity.work_s / 2; }

bool share_a_class(const Track& a, const Track& b) {
  return std::any_of(a.levels.begin(), a.levels.end(), [&](const Level& level) {
    return std::any_of(b.levels.begin(), b.levels.end(),
                       [&](const Level& other) { return other.key == level.key; });
  });
}

/// A spell's thread among the others of its rank.
class Team {
 public:
  Team(const Step& step, const Spell& spell)
      : spell_(spell), culprit_(*spell.track), own_(during(culprit_)) {
    if (culprit_.lane.kind != Lane::Kind::thread) return;
    const Process& process = process_of(step, culprit_);
    openmp_ = process.uses(Domain::openmp) && culprit_.lane.total().waits > 0;
    for (const Track& track : process.tracks) {
      if (&track == &culprit_ || track.lane.kind != Lane::Kind::thread) continue;
      (is_mate(track) ? mates_ : bystanders_).push_back(&track);
    }
    find_stretch();
  }

  std::optional<TeamEffect> effect(double lost_s) const {
    if (mates_.empty()) return std::nullopt;
    const double size = mates_.size() + 1;
    TeamEffect effect{.shared_s = std::max(0.0, lost_s - slack_s()) / size};
    HoldUp team{lost_s, effect.shared_s, size};
    double most_spun_s = 0;
    for (const Track* mate : mates_) {
      const Activity activity = during(*mate);
      const double waited = std::min(waited_s(*mate), lost_s);
      const double off_core_s = activity.excess_s.of(Cause::preempted) +
                                activity.excess_s.of(Cause::blocked) - activity.stalled_wait_s;
      team.felt_s.push_back(felt_s({waited, off_core_s}, lost_s));
      // A mate that is slower and shows no cause may be spinning.
      const double spun_s = openmp_ ? 0 : activity.excess_s.of(Cause::unexplained);
      most_spun_s = std::max(most_spun_s, spun_s);
      effect.waiters.push_back({mate, waited + spun_s});
    }
    effect.delay_s = std::max(team.lost_s(), most_spun_s);
    if (effect.delay_s < 0.8 * lost_s) judge_silent_mates(lost_s, effect);
    effect.delay_s = std::clamp(effect.delay_s, 0.0, lost_s);
    const double halfway_s = (lost_s + effect.shared_s) / 2;
    effect.took_over = effect.delay_s < halfway_s && effect.shared_s > effect.delay_s / 2;
    std::erase_if(effect.waiters, [&](const Victim& mate) {
      return effect.took_over || mate.waited_s < kWaitedShare * effect.delay_s;
    });
    std::stable_sort(effect.waiters.begin(), effect.waiters.end(),
                     [](const Victim& a, const Victim& b) { return a.waited_s > b.waited_s; });
    return effect;
  }

  /// A main thread that only starts the work waits for it too, in one long call.
  std::vector<Victim> waiting_bystanders(double lost_s) const {
    std::vector<Victim> found;
    for (const Track* track : bystanders_) {
      const Activity activity = during(*track);
      const bool leads = track->main || track->thread == 0;
      const double waited = activity.extra_wait_s() + (leads ? activity.unknown_wait_s : 0) +
                            (leads ? activity.excess_s.of(Cause::unexplained) : 0);
      if (waited >= kWaitedShare * lost_s) found.push_back({track, waited});
    }
    return found;
  }

 private:
  static const Process& process_of(const Step& step, const Track& track) {
    return **std::find_if(step.processes.begin(), step.processes.end(),
                          [&](const Process* process) { return &process->rank == track.rank; });
  }

  Activity during(const Track& track) const {
    return track.lane.sum(spell_.from_bin, spell_.to_bin);
  }

  /// It works meanwhile, and at the same job.
  bool is_mate(const Track& track) const {
    const Activity activity = during(track);
    if (activity.work_s < own_.work_s / 4) return false;
    if (openmp_) return track.lane.total().waits > 0;
    return share_a_class(track, culprit_) ||
           run_same_code(track.trail, culprit_.trail)
               .value_or(!is_regular(activity) && !is_regular(own_));
  }

  /// The bins around the spell in which its thread never rests.
  void find_stretch() {
    const Lane& lane = culprit_.lane;
    const auto works = [&](size_t bin) { return active_s(lane.at(bin)) > 0.1 * lane.bin_s; };
    for (from_bin_ = spell_.from_bin; from_bin_ > 0 && works(from_bin_ - 1);) --from_bin_;
    for (to_bin_ = spell_.to_bin; works(to_bin_);) ++to_bin_;
  }

  /// How long all its mates worked on after it had finished. OpenMP's primary thread goes on to
  /// other things, and the team's slack shows as waiting.
  double slack_s() const {
    if (openmp_) return 0;
    double least_s = INFINITY;
    for (const Track* mate : mates_) {
      least_s = std::min(least_s, active_s(mate->lane.sum(to_bin_, mate->lane.end_bin())));
    }
    return least_s;
  }

  /// A long step's waiting is spread over all its length, and a thread that has finished early only
  /// waits afterwards. So waiting without a baseline also counts over the whole stretch.
  double waited_s(const Track& mate) const {
    const Activity activity = during(mate);
    if (spell_.extent > kAllAlongExtent) return active_s(own_) - active_s(activity);
    const size_t from_bin = std::max(from_bin_, mate.lane.first_bin);
    const Activity long_own = culprit_.lane.sum(from_bin, to_bin_);
    const Activity long_mate = mate.lane.sum(from_bin, to_bin_);
    const double ended_s = std::max(0.0F, long_own.span_s - long_mate.span_s);
    const double unknown_s =
        std::max({0.0, unknown_idle_s(activity) - unknown_idle_s(own_),
                  unknown_idle_s(long_mate) + ended_s - unknown_idle_s(long_own)});
    return std::max(0.0, activity.extra_wait_s() + unknown_s);
  }

  /// Mates whose work has no baseline may have spun unseen. Their samples tell, if there are
  /// enough.
  void judge_silent_mates(double lost_s, TeamEffect& effect) const {
    constexpr double kLeastPrints = 12;
    if (openmp_ || effect.shared_s <= 0) return;
    double silent = 0, spun_s = 0, prints = 0;
    for (const Track* mate : mates_) {
      if (is_regular(during(*mate))) continue;
      ++silent;
      const double outside_s = mate->lane.total().span_s - spell_.length_s();
      if (mate->trail.prints.empty() || outside_s < spell_.length_s() / 4) continue;
      spun_s += spinning_s(mate->trail, {spell_.start_s, spell_.end_s, outside_s});
      prints += ratio(lost_s, mate->trail.step_s);
    }
    if (silent == 0) return;
    effect.assumed = prints < kLeastPrints;
    if (!effect.assumed && spun_s < 0.55 * silent * lost_s) return;
    effect.delay_s = lost_s;
    for (Victim& mate : effect.waiters) mate.waited_s = effect.assumed ? 0 : lost_s;
  }

  const Spell& spell_;
  const Track& culprit_;
  Activity own_;
  bool openmp_ = false;
  std::vector<const Track*> mates_;
  std::vector<const Track*> bystanders_;
  size_t from_bin_ = 0;
  size_t to_bin_ = 0;
};

}  // namespace

std::optional<TeamEffect> effect_on_team(const Step& step, const Spell& spell, double lost_s) {
  return Team(step, spell).effect(lost_s);
}

std::vector<Victim> waiting_bystanders(const Step& step, const Spell& spell, double lost_s) {
  return Team(step, spell).waiting_bystanders(lost_s);
}

}  // namespace lagline::analysis
