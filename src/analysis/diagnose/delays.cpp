#include "analysis/diagnose/delays.h"

#include <numeric>

#include "analysis/diagnose/thresholds.h"

namespace lagline::analysis {
namespace {

template <class Key>
struct Shares : std::map<Key, double> {
  void add(const Shares& other, double scale = 1) {
    for (const auto& [key, value] : other) (*this)[key] += scale * value;
  }
  double positive() const {
    double sum = 0;
    for (const auto& [key, value] : *this) sum += std::max(0.0, value);
    return sum;
  }
  /// The largest first, down to a share of the largest.
  std::vector<Key> leaders(double least_share) const {
    std::vector<Key> keys;
    for (const auto& [key, value] : *this) {
      if (value > 0) keys.push_back(key);
    }
    std::ranges::stable_sort(keys, std::greater(), [&](Key key) { return this->at(key); });
    const double least = keys.empty() ? 0 : least_share * this->at(keys[0]);
    std::erase_if(keys, [&](Key key) { return this->at(key) < least; });
    return keys;
  }
  Key leader() const {
    const std::vector<Key> keys = leaders(1);
    return keys.empty() ? Key{} : keys[0];
  }
};

/// Seconds of the path, and where they came from.
struct Tally {
  double total_s = 0;
  Shares<size_t> by_worker;
  Shares<size_t> by_window;
  Shares<uint64_t> by_place;

  void add(const PathPoint& point, size_t window, double time_s) {
    total_s += time_s;
    by_worker[point.worker] += time_s;
    by_window[window] += time_s;
    by_place[point.place] += time_s;
  }
  void add(const Tally& other, double scale = 1) {
    total_s += scale * other.total_s;
    by_worker.add(other.by_worker, scale);
    by_window.add(other.by_window, scale);
    by_place.add(other.by_place, scale);
  }
  Tally scaled(double scale) const {
    Tally result;
    result.add(*this, scale);
    return result;
  }
  bool is_of_one_worker() const {
    const double all_s = by_worker.positive();
    return all_s > 0 && by_worker.at(by_worker.leader()) >= kNearlyAll * all_s;
  }
};

/// The path in one place.
struct Visits {
  /// Its time beyond even work: what its workers lastingly have more, and the rest.
  Tally lasting;
  Tally passing;
  double time_s = 0;
  double fragments = 0;
  double even_s = 0;
  /// The others' mean waiting while a fragment was late, and the part in which it had stalled.
  double late_wait_s = 0;
  double stalled_wait_s = 0;
  Shares<uint64_t> waited_in;
  double stalls = 0;
  double stalled_s = 0;
  double stalled_asleep_s = 0;
  double usual_sum_s = 0;
  std::vector<Moment> moments;

  void add(const PathPoint& point, size_t window) {
    const double count = point.fragments();
    const double surplus_s = count * point.expected.surplus_s;
    lasting.add(point, window, surplus_s);
    passing.add(point, window, point.net_s() - count * point.expected.even_s - surplus_s);
    time_s += point.net_s();
    fragments += count;
    even_s += count * point.expected.even_s;
    const double wait_s = point.waiting * point.net_s();
    if (wait_s > 0) waited_in[point.waited_in] += wait_s;
    if (!point.is_late) return;
    late_wait_s += wait_s;
    if (!point.has_stalled) return;
    stalled_wait_s += wait_s;
    // Only the late part of each fragment comes by here.
    const double seen = ratio(point.net_s(), point.duration_s - point.expected.even_s -
                                                 std::max(0.0, point.expected.surplus_s));
    stalls += seen;
    stalled_s += seen * (point.duration_s - point.usual_s);
    stalled_asleep_s += seen * std::min(point.asleep_s, point.duration_s - point.usual_s);
    usual_sum_s += seen * point.usual_s;
    const Moment moment{static_cast<int>(point.worker), point.start_s, point.end_s};
    if (moments.empty() || moments.back() != moment) moments.push_back(moment);
  }
  bool stalls_mostly() const { return stalled_wait_s > late_wait_s / 2; }
};

struct Charge {
  Delay::Kind kind;
  Tally tally;
};

class Ledger {
 public:
  Ledger(const Workers& workers, const EvenWork& even, const Path& path, double least_s)
      : workers_(workers), even_(even), least_s_(least_s) {
    waiting_.noise_s.resize(workers.all.size());
    for (const PathPoint& point : path.points) enter(point);
    if (!path.is_followed) path_work_s_ = 0;
    for (auto& [place, visits] : places_) {
      Tally& passing = visits.passing;
      const double total_s = passing.total_s - (path.is_followed ? even.unseen_s(place) : 0);
      passing = passing.scaled(std::max(0.0, ratio(total_s, passing.total_s)));
      passing.total_s = total_s;
    }
  }

  Waiting close() && {
    const double waiting_s = workers_.span_s() - even_.mean_work_s() - even_.mean_taken_s();
    double left_s = std::max(0.0, waiting_s - std::max(0.0, path_taken_s_ - even_.mean_taken_s()));
    const auto draw = [&](double wanted_s) {
      const double drawn_s = std::clamp(wanted_s, 0.0, left_s);
      left_s -= drawn_s;
      return drawn_s;
    };
    // Even work cannot save the waiting that even the busiest worker does in transfers.
    waiting_.transfer_s = draw(std::min(path_transfer_s_, workers_.span_s() - even_.most_busy_s()));
    double uneven_s = 0, passing_s = 0;
    for (const auto& [place, visits] : places_) {
      uneven_s += visits.lasting.total_s + visits.passing.total_s;
      passing_s += visits.passing.total_s;
    }
    // Ranks that only ever meet all together would not wait at all if their work were even.
    if (passing_s > uneven_s / 2 && in_time_by_peers_s_ < in_time_.total_s / 20) {
      uneven_s = std::max(uneven_s, path_work_s_ - even_.mean_work_s());
    }
    uneven_s = draw(uneven_s);
    const double dependency_s =
        draw(std::min(in_time_.total_s, path_work_s_ - even_.mean_work_s() - uneven_s));
    waiting_.transfer_s += draw(path_transfer_s_ - waiting_.transfer_s);
    waiting_.io_s = waiting_.transfer_s * ratio(path_io_s_, path_transfer_s_);
    waiting_.unexplained_s = left_s;

    std::vector<Charge> charges = joined(charges_for(uneven_s));
    charges.push_back(
        {Delay::Kind::dependency, in_time_.scaled(ratio(dependency_s, in_time_.total_s))});
    for (const Charge& charge : charges) {
      if (charge.tally.total_s <= 0) continue;
      Delay delay = delay_of(charge);
      if (delay.lost_s >= least_s_) {
        waiting_.delays.push_back(std::move(delay));
      } else {
        waiting_.minor_s += delay.shared_s;
      }
    }
    std::ranges::stable_sort(waiting_.delays, std::greater(), &Delay::lost_s);
    return std::move(waiting_);
  }

 private:
  void enter(const PathPoint& point) {
    const Worker& worker = workers_.all[point.worker];
    path_taken_s_ += point.taken_s;
    if (!worker.taken_at(point.time_s).is_claimed) {
      waiting_.noise_s[point.worker] += point.taken_s;
      waiting_.noise_preempted_s += point.preempted_s;
    }
    (point.is_transfer ? path_transfer_s_ : path_work_s_) += point.net_s();
    path_io_s_ += point.is_io ? point.net_s() : 0;
    if (point.is_transfer) return;
    const size_t window = even_.windows().cell_at(point.time_s);
    places_[point.place].add(point, window);
    if (point.is_overdue) return;
    in_time_.add(point, window, point.waiting * point.net_s());
    in_time_by_peers_s_ += point.meets_all ? 0 : point.waiting * point.net_s();
  }

  /// Long pieces that make up most of the work are the work, and cannot be taken out.
  bool are_stalls(const Visits& visits) const {
    const double sharers = workers_.sharers();
    const double awake_s = (visits.stalled_s - visits.stalled_asleep_s) / sharers;
    return visits.stalls_mostly() && awake_s < even_.mean_work_s() / 2;
  }

  /// Shares out what even work would gain. Where the path is quicker than the mean, or the workers
  /// waited for less, passing lateness gives way first: it is the less certain.
  std::vector<Charge> charges_for(double uneven_s) const {
    double lasting_s = 0, net_lasting_s = 0, passing_s = 0;
    for (const auto& [place, visits] : places_) {
      lasting_s += std::max(0.0, visits.lasting.total_s);
      net_lasting_s += visits.lasting.total_s;
      passing_s += std::max(0.0, visits.passing.total_s);
    }
    const double most_s = passing_s > lasting_s ? uneven_s : passing_s;
    const double for_passing_s = std::clamp(uneven_s - std::max(0.0, net_lasting_s), 0.0, most_s);
    std::vector<Charge> charges;
    for (const auto& [place, visits] : places_) {
      Tally lasting;
      if (visits.lasting.total_s > 0)
        lasting.add(visits.lasting, (uneven_s - for_passing_s) / lasting_s);
      if (visits.passing.total_s > 0 && visits.passing.by_place.positive() > 0) {
        const Tally passing = visits.passing.scaled(for_passing_s / passing_s);
        // One that alone runs some code is the only one late in it, even with no more work.
        if (passing.is_of_one_worker() &&
            even_.beyond_even_s(passing.by_worker.leader(), place) > passing.total_s / 2) {
          lasting.add(passing);
        } else {
          charges.push_back(
              {are_stalls(visits) ? Delay::Kind::stalls : Delay::Kind::scatter, passing});
        }
      }
      charges.push_back({Delay::Kind::imbalance, lasting});
    }
    std::erase_if(charges, [](const Charge& charge) { return charge.tally.total_s <= 0; });
    return charges;
  }

  /// What one worker has too much of is one delay, in however many places. So are all the small
  /// charges of a kind, or a loss that is spread over much code would go untold.
  std::vector<Charge> joined(std::vector<Charge> charges) const {
    std::ranges::stable_sort(charges, std::greater(),
                             [](const Charge& each) { return each.tally.total_s; });
    std::vector<Charge> all;
    for (const Charge& charge : charges) {
      const auto takes_it = [&](const Charge& larger) {
        // Rounds cut a step's work where its exchanges happen to end.
        if (workers_.by_rounds && larger.kind != Delay::Kind::imbalance &&
            charge.kind != Delay::Kind::imbalance)
          return true;
        if (larger.kind != charge.kind) return false;
        if (charge.kind != Delay::Kind::imbalance) return charge.tally.total_s < least_s_;
        return larger.tally.by_worker.leader() == charge.tally.by_worker.leader() ||
               (charge.tally.total_s < least_s_ &&
                larger.tally.by_place.at(larger.tally.by_place.leader()) < least_s_);
      };
      const auto home = std::ranges::find_if(all, takes_it);
      home != all.end() ? home->tally.add(charge.tally) : all.push_back(charge);
    }
    return all;
  }

  /// By how much the late workers' extra time raises the mean: taking it out gains that much more
  /// than sharing it.
  double raised_mean_s(const Delay& delay) const {
    const double sharers = workers_.sharers();
    const double late = delay.kind == Delay::Kind::imbalance ? delay.workers.size() : 1;
    return delay.shared_s * ratio(late, sharers - late);
  }

  /// The mean fragment before and after a stretch; 0 for code that hardly runs then.
  static double fragment_outside_s(Spent all, Spent within) {
    const double count = all.count - within.count;
    return count >= std::min(1.0F, within.count) ? ratio(all.time_s - within.time_s, count) : 0;
  }

  /// All workers have a part in the code, but only in that stretch, and little else runs then. So
  /// it is on top of nothing.
  bool is_phase(const Delay& delay) const {
    const size_t lead = delay.workers.front();
    double all_s = 0;
    for (const uint64_t place : even_.places_of(lead))
      all_s += even_.spent(lead, place, *delay.stretch).time_s;
    const double own_s = even_.spent(lead, delay.place, *delay.stretch).time_s;
    const double ever_s = even_.spent(lead, delay.place).time_s;
    const double sharers = workers_.sharers();
    const double others_s =
        ratio(sharers * even_.mean_spent(delay.place).time_s - ever_s, sharers - 1);
    return own_s >= kNearlyAll * std::max(all_s, ever_s) && others_s >= kLeastShareOfWork * own_s;
  }

  /// Work that comes on top for a while can be taken out. Work that moved can only be moved back.
  double risen_level_s(const Delay& delay, const Tally& tally) const {
    double risen_s = 0;
    for (const uint64_t place : tally.by_place.leaders(0)) {
      const Spent within = even_.mean_spent(place, *delay.stretch);
      risen_s += within.time_s - within.count * fragment_outside_s(even_.mean_spent(place), within);
    }
    return is_phase(delay) ? 0 : risen_s;
  }

  /// Workers that seldom meet feel a slow one only at their next meeting.
  bool was_slow_before(const Delay& delay) const {
    const Windows before{0, delay.stretch->from};
    const Spent own = even_.spent(delay.workers.front(), delay.place, before);
    const Spent mean = even_.mean_spent(delay.place, before);
    return own.time_s - own.count * ratio(mean.time_s, mean.count) > delay.shared_s / 2;
  }

  void set_gains(const Tally& tally, Delay& delay) const {
    delay.lost_s = delay.at_most_s = delay.removed_s = delay.shared_s;
    if (delay.kind == Delay::Kind::dependency) return;
    if (delay.kind != Delay::Kind::scatter) delay.removed_s += raised_mean_s(delay);
    const bool is_sleep = delay.stalled_asleep_s > delay.removed_s / 2;
    if (delay.kind == Delay::Kind::stalls || is_sleep) {
      delay.lost_s = delay.removed_s;
    } else if (delay.stretch && delay.kind == Delay::Kind::imbalance) {
      delay.lost_s =
          std::clamp(delay.shared_s + risen_level_s(delay, tally), delay.shared_s, delay.removed_s);
    }
    delay.at_most_s = delay.removed_s;
    if (delay.kind == Delay::Kind::imbalance) return;
    double path_s = 0;
    for (const uint64_t place : tally.by_place.leaders(kNamedShare))
      path_s += places_.at(place).time_s;
    delay.at_most_s = std::max(delay.at_most_s, path_s);
  }

  Delay delay_of(const Charge& charge) const {
    const Tally& tally = charge.tally;
    const bool in_turn = charge.kind != Delay::Kind::imbalance;
    const Visits& visits = places_.at(tally.by_place.leader());
    Delay delay{
        .kind = charge.kind,
        .workers = tally.by_worker.leaders(in_turn ? kNamedShare * kNamedShare : kNamedShare),
        .place = tally.by_place.leader(),
        .places = tally.by_place.leaders(kNamedShare).size(),
        .waited_in = visits.waited_in.leader(),
        .shared_s = tally.total_s,
        .by_window = std::vector<double>(even_.windows().count),
        .fragment_s = ratio(visits.time_s, visits.fragments),
        .even_fragment_s = ratio(visits.even_s, visits.fragments),
        .stalls = visits.stalls,
        .stalled_s = visits.stalled_s,
        .stalled_asleep_s = visits.stalled_asleep_s,
        .usual_s = ratio(visits.usual_sum_s, visits.stalls)};
    for (const auto& [window, time_s] : tally.by_window) delay.by_window[window] = time_s;
    if (delay.kind != Delay::Kind::dependency && visits.stalls_mostly() &&
        tally.total_s < visits.stalled_s / kNearlyAll)
      delay.moments = visits.moments;
    if (const auto found = stretch_of(delay.by_window))
      delay.stretch = Windows{found->first, found->second};
    if (delay.stretch && !in_turn && was_slow_before(delay)) delay.stretch.reset();
    set_gains(tally, delay);
    return delay;
  }

  const Workers& workers_;
  const EvenWork& even_;
  double least_s_;
  std::map<uint64_t, Visits> places_;
  /// The others' mean waiting for fragments that were not overdue.
  Tally in_time_;
  /// The part of that in calls that are no collectives.
  double in_time_by_peers_s_ = 0;
  double path_work_s_ = 0;
  double path_transfer_s_ = 0;
  double path_io_s_ = 0;
  double path_taken_s_ = 0;
  Waiting waiting_;
};

}  // namespace

Waiting charge_waiting(const Workers& workers, const EvenWork& even, const Path& path,
                       double least_s) {
  return Ledger(workers, even, path, least_s).close();
}

}  // namespace lagline::analysis
