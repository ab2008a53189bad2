#include "analysis/diagnose/spells.h"

#include <numeric>

#include "analysis/base/statistics.h"

namespace lagline::analysis {
namespace {

struct Criterion {
  /// The excess's share of the time at stake: 0.09 is 10% slower.
  double least_rate;
  /// What no witness sees directly must last.
  double least_s;
  /// How many times the lane's own scatter it must be.
  double least_deviations;
};

Criterion criterion_for(Cause cause) {
  switch (cause) {
    case Cause::preempted:
    case Cause::blocked:
    case Cause::gpu_shared:
    case Cause::gpu_throttled:
      return {0.09, 0, 0};
    case Cause::io:
      return {0.5, 0, 0};
    case Cause::page_faults:
      return {0.09, 0.2, 0};
    case Cause::slow_core:
    case Cause::memory:
    case Cause::network:
      return {0.09, 0.4, 0};
    case Cause::more_work:
    case Cause::unexplained:
      break;
  }
  return {0.12, 0.45, 3};
}

/// One cause's excess on one lane, and the time that it is measured against.
class Series {
 public:
  Series(const Lane& lane, Cause cause) {
    for (const Bin& bin : lane.bins) {
      excess_s_.push_back(sure_excess_s(bin, cause));
      stake_s_.push_back(stake_of(bin, cause, lane.bin_s));
    }
  }

  size_t size() const { return excess_s_.size(); }
  double excess_s(size_t from, size_t to) const { return sum(excess_s_, from, to); }
  double rate(size_t from, size_t to) const {
    return ratio(excess_s(from, to), sum(stake_s_, from, to));
  }
  double rate(size_t bin) const { return ratio(excess_s_[bin], stake_s_[bin]); }
  bool has_stake(size_t bin) const { return stake_s_[bin] > 0; }

  /// The rate at which the median second of excess was lost.
  double plateau(size_t from, size_t to) const {
    std::vector<Weighted> rates;
    for (size_t bin = from; bin < to; ++bin) rates.push_back({rate(bin), excess_s_[bin]});
    return weighted_median(std::move(rates));
  }

  /// The stretch with most excess above a rate.
  std::pair<size_t, size_t> best_stretch(size_t from, size_t to, double above) const {
    std::pair best(from, from);
    double best_s = 0, sum_s = 0;
    for (size_t bin = from, start = from; bin < to; ++bin) {
      if (sum_s <= 0) start = bin;
      sum_s = std::max(sum_s, 0.0) + excess_s_[bin] - above * stake_s_[bin];
      if (sum_s <= best_s) continue;
      best_s = sum_s;
      best = {start, bin + 1};
    }
    return best;
  }

  /// The scatter of the rate from bin to bin, which a slow change does not raise.
  double scatter() const {
    std::vector<float> steps;
    for (size_t bin = 2; bin < size(); ++bin) {
      if (has_stake(bin) && has_stake(bin - 2)) steps.push_back(rate(bin) - rate(bin - 2));
    }
    return robust_deviation(steps) / std::sqrt(2.0);
  }

 private:
  static double sum(const std::vector<float>& values, size_t from, size_t to) {
    return std::accumulate(values.begin() + from, values.begin() + to, 0.0);
  }

  /// The speed probe gives a slow core's part only roughly, so a little more may be the core's too.
  static float sure_excess_s(const Bin& bin, Cause cause) {
    constexpr float kProbeError = 0.25;
    const float excess_s = bin.excess_s.of(cause);
    if (cause != Cause::unexplained || excess_s <= 0) return excess_s;
    return std::max(0.0F, excess_s - kProbeError * bin.excess_s.of(Cause::slow_core));
  }

  static float stake_of(const Bin& bin, Cause cause, double bin_s) {
    const float excess_s = std::max(0.0F, bin.excess_s.of(cause));
    if (cause == Cause::io) {
      // A trifle, such as the open before a checkpoint, does not show that the disk has recovered.
      const float io_s = bin.usual_io_s + excess_s;
      return io_s >= 0.01 * bin_s ? io_s : 0;
    }
    if (bin.span_s <= 0) return 0;
    // A lane that mostly waits or sleeps is not slowed by a trifle.
    const float least_s = 0.4 * bin_s;
    if (cause == Cause::preempted) return std::max({bin.span_s - bin.blocked_s, excess_s, least_s});
    if (cause == Cause::network) return std::max({bin.span_s, excess_s, least_s});
    return std::max(bin.work_s + excess_s, least_s);
  }

  std::vector<float> excess_s_;
  std::vector<float> stake_s_;
};

class SpellFinder {
 public:
  SpellFinder(Track& track, Cause cause, std::vector<Spell>& spells)
      : track_(track),
        cause_(cause),
        criterion_(criterion_for(cause)),
        series_(track.lane, cause),
        spells_(spells) {
    if (criterion_.least_deviations > 0) scatter_ = series_.scatter();
  }

  /// Joins bins above half the threshold, across short breaks and bins with nothing at stake.
  void run() {
    const size_t longest_break = std::max(1.0, 0.35 / track_.lane.bin_s);
    const size_t longest_rest = std::max<size_t>(longest_break, series_.size() / 5);
    size_t first = 0, end = 0, weak = 0;
    for (size_t bin = 0; bin < series_.size(); ++bin) {
      if (series_.rate(bin) < criterion_.least_rate / 2) {
        weak += series_.has_stake(bin) ? 1 : 0;
        continue;
      }
      if (first == end || weak > longest_break || bin - end > longest_rest) {
        split(first, end, true, true, 0);
        first = bin;
      }
      end = bin + 1;
      weak = 0;
    }
    split(first, end, true, true, 0);
    for (const Spell& spell : found_) {
      if (spell.length_s() >= criterion_.least_s && !is_heavy_step(spell)) spells_.push_back(spell);
    }
  }

 private:
  /// A short, steep burst that has no witness and comes again at the same size, in a run too short
  /// to show its period.
  bool is_heavy_step(const Spell& spell) const {
    if (cause_ != Cause::unexplained || spell.length_s() > 1 ||
        spell.total_s() < 0.6 * spell.length_s()) {
      return false;
    }
    return std::any_of(found_.begin(), found_.end(), [&](const Spell& other) {
      return &other != &spell && std::abs(other.total_s() / spell.total_s() - 1) < 0.35;
    });
  }

  /// Cuts out the strong core of a region, and looks again at what is left on either side.
  void split(size_t first, size_t end, bool open_left, bool open_right, int depth) {
    constexpr int kMostDepth = 6;
    if (first >= end || depth > kMostDepth) return;
    const double plateau = series_.plateau(first, end);
    const bool gradual = cause_ == Cause::unexplained || cause_ == Cause::more_work;
    const double above = std::max(criterion_.least_rate / 2, (gradual ? 0.3 : 0.4) * plateau);
    const auto [from, to] = series_.best_stretch(first, end, above);
    if (from == to) return;
    const size_t outer_from = from > first || (open_left && from > 0) ? from - 1 : from;
    const size_t outer_to = to < end || (open_right && to < series_.size()) ? to + 1 : to;
    add_spell(outer_from, from, to, outer_to);
    split(first, outer_from, open_left, false, depth + 1);
    split(outer_to, end, false, open_right, depth + 1);
  }

  void add_spell(size_t outer_from, size_t from, size_t to, size_t outer_to) {
    const Lane& lane = track_.lane;
    const bool has_inside = to - from >= 3;
    const double rate = has_inside ? series_.rate(from + 1, to - 1) : series_.rate(from, to);
    if (rate < criterion_.least_rate || rate < criterion_.least_deviations * scatter_) return;

    // The bins at each edge are full for as long as their excess lasts at the inside's rate.
    double start = from;
    double end = to;
    if (has_inside && cause_ != Cause::io) {
      const double per_bin_s = series_.excess_s(from + 1, to - 1) / (to - from - 2);
      const auto filled = [&](size_t a, size_t b) {
        return std::clamp<double>(ratio(series_.excess_s(a, b), per_bin_s), 0, b - a);
      };
      start = from + 1 - filled(outer_from, from + 1);
      end = to - 1 + filled(to - 1, outer_to);
    }
    Spell spell{.track = &track_,
                .cause = cause_,
                .from_bin = lane.first_bin + outer_from,
                .to_bin = lane.first_bin + outer_to,
                .start_s = (lane.first_bin + start) * lane.bin_s,
                .end_s = (lane.first_bin + end) * lane.bin_s};
    spell.excess_s.of(cause_) = lane.sum(spell.from_bin, spell.to_bin).excess_s.of(cause_);
    if (spell.total_s() > 0) found_.push_back(spell);
  }

  Track& track_;
  Cause cause_;
  Criterion criterion_;
  Series series_;
  double scatter_ = 0;
  std::vector<Spell> found_;
  std::vector<Spell>& spells_;
};

/// Excess that recurs at a steady period with no witness is the program's: a heavy step, or output.
void excuse_recurring(Lane& lane, Cause cause) {
  std::vector<Interval> series;
  for (size_t i = 0; i < lane.bins.size(); ++i) {
    series.push_back({i * lane.bin_s, (i + 1) * lane.bin_s, lane.bins[i].excess_s.of(cause)});
  }
  const std::optional<Pulses> pulses = find_pulses(series);
  if (!pulses) return;
  std::vector<float> rates;
  for (const Bin& bin : lane.bins) {
    if (bin.measured_s > 0) rates.push_back(bin.excess_s.of(cause) / bin.measured_s);
  }
  // The baseline holds a share of the pulses, so the steps between them lie below it.
  const double between = std::min(0.0, median(rates));
  const auto take_as_work = [&](Bin& bin, float excess_s) {
    bin.excess_s.of(cause) -= excess_s;
    bin.work_s += excess_s;
  };
  for (Bin& bin : lane.bins) take_as_work(bin, between * bin.measured_s);
  for (const size_t i : pulses->intervals)
    take_as_work(lane.bins[i], lane.bins[i].excess_s.of(cause));
}

/// Says where each spell lies within the lane's work.
void place_in_life(const Lane& lane, std::vector<Spell>& spells) {
  const Activity total = lane.total();
  const bool measured = total.measured_s > total.work_s / 2;
  double first_s = INFINITY;
  double last_s = 0;
  for (size_t bin = lane.first_bin; bin < lane.end_bin(); ++bin) {
    const Bin& activity = lane.at(bin);
    if ((measured ? activity.measured_s : activity.work_s) <= 0.01 * lane.bin_s) continue;
    first_s = std::min(first_s, bin * lane.bin_s);
    last_s = (bin + 1) * lane.bin_s;
  }
  const double margin_s = 2.5 * lane.bin_s;
  for (Spell& spell : spells) {
    spell.from_start = spell.start_s < first_s + margin_s;
    spell.to_end = spell.end_s > last_s - margin_s;
    spell.extent = ratio(spell.length_s(), last_s - first_s, 1);
  }
}

}  // namespace

double Spell::total_s() const { return std::accumulate(excess_s.begin(), excess_s.end(), 0.0); }

double overlap_of(const Spell& a, const Spell& b) {
  const double shared_s = std::min(a.end_s, b.end_s) - std::max(a.start_s, b.start_s);
  return std::max(0.0, ratio(shared_s, a.length_s() + b.length_s() - shared_s));
}

std::vector<Spell> find_spells(Track& track) {
  excuse_recurring(track.lane, Cause::unexplained);
  excuse_recurring(track.lane, Cause::blocked);
  excuse_recurring(track.lane, Cause::more_work);
  ByCause<bool> present = {};
  for (const Bin& bin : track.lane.bins) {
    for (size_t cause = 0; cause < kCauses; ++cause) {
      present[cause] = present[cause] || bin.excess_s[cause] > 0.01 * track.lane.bin_s;
    }
  }
  std::vector<Spell> spells;
  for (size_t cause = 0; cause < kCauses; ++cause) {
    if (present[cause]) SpellFinder(track, static_cast<Cause>(cause), spells).run();
  }
  if (!spells.empty()) place_in_life(track.lane, spells);
  return spells;
}

}  // namespace lagline::analysis
