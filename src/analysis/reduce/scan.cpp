#include "analysis/reduce/scan.h"

#include <numeric>

#include "analysis/reduce/causes/causes.h"

namespace lagline::analysis {
namespace {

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
    return richest_stretch(from, to,
                           [&](size_t bin) { return excess_s_[bin] - above * stake_s_[bin]; });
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
    const double excess_s = std::max(0.0F, bin.excess_s.of(cause));
    if (bin.span_s <= 0) return 0;
    const auto stake_s = rule_of(cause).stake_s;
    return stake_s != nullptr ? stake_s(bin, excess_s, bin_s)
                              : at_least_part_of_bin(bin.work_s + excess_s, bin_s);
  }

  std::vector<float> excess_s_;
  std::vector<float> stake_s_;
};

class Scan {
 public:
  Scan(const Lane& lane, Cause cause)
      : lane_(lane), cause_(cause), rule_(rule_of(cause)), series_(lane, cause) {
    if (rule_.least_deviations > 0) scatter_ = series_.scatter();
  }

  /// Joins bins above half the threshold, across short breaks and bins with nothing at stake.
  std::vector<Stretch> run() {
    const size_t longest_break = std::max(1.0, 0.35 / lane_.bin_s);
    const size_t longest_rest = std::max<size_t>(longest_break, series_.size() / 5);
    size_t first = 0, end = 0, weak = 0;
    for (size_t bin = 0; bin < series_.size(); ++bin) {
      if (series_.rate(bin) < rule_.least_rate / 2) {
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
    std::vector<Stretch> kept;
    std::ranges::copy_if(found_, std::back_inserter(kept), [&](const Stretch& each) {
      return each.end_s - each.start_s >= rule_.least_s && !is_heavy_step(each);
    });
    return kept;
  }

 private:
  /// A short, steep burst that has no witness and comes again at the same size, in a run too short
  /// to show its period.
  bool is_heavy_step(const Stretch& burst) const {
    constexpr double kSteep = 0.6;
    constexpr double kSameSize = 0.35;
    const double length_s = burst.end_s - burst.start_s;
    if (cause_ != Cause::unexplained || length_s > 1 || burst.excess_s < kSteep * length_s)
      return false;
    return std::ranges::any_of(found_, [&](const Stretch& other) {
      return &other != &burst && std::abs(other.excess_s / burst.excess_s - 1) < kSameSize;
    });
  }

  /// Cuts out the strong core of a region, and looks again at what is left on either side.
  void split(size_t first, size_t end, bool open_left, bool open_right, int depth) {
    constexpr int kMostDepth = 6;
    if (first >= end || depth > kMostDepth) return;
    const double plateau = series_.plateau(first, end);
    const bool gradual = rule_.least_deviations > 0;
    const double above = std::max(rule_.least_rate / 2, (gradual ? 0.3 : 0.4) * plateau);
    const auto [from, to] = series_.best_stretch(first, end, above);
    if (from == to) return;
    const size_t outer_from = from > first || (open_left && from > 0) ? from - 1 : from;
    const size_t outer_to = to < end || (open_right && to < series_.size()) ? to + 1 : to;
    add_stretch(outer_from, from, to, outer_to);
    split(first, outer_from, open_left, false, depth + 1);
    split(outer_to, end, false, open_right, depth + 1);
  }

  void add_stretch(size_t outer_from, size_t from, size_t to, size_t outer_to) {
    const bool has_inside = to - from >= 3;
    const double rate = has_inside ? series_.rate(from + 1, to - 1) : series_.rate(from, to);
    if (rate < rule_.least_rate || rate < rule_.least_deviations * scatter_) return;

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
    const size_t from_bin = lane_.first_bin + outer_from;
    const size_t to_bin = lane_.first_bin + outer_to;
    const double excess_s = lane_.sum(from_bin, to_bin).excess_s.of(cause_);
    if (excess_s <= 0) return;
    found_.push_back({cause_, from_bin, to_bin, (lane_.first_bin + start) * lane_.bin_s,
                      (lane_.first_bin + end) * lane_.bin_s, excess_s});
  }

  const Lane& lane_;
  Cause cause_;
  const CauseRule& rule_;
  Series series_;
  double scatter_ = 0;
  std::vector<Stretch> found_;
};

}  // namespace

std::vector<Stretch> scan_for(const Lane& lane, Cause cause) {
  const auto has_it = [&](const Bin& bin) { return bin.excess_s.of(cause) > 0.01 * lane.bin_s; };
  return std::ranges::any_of(lane.bins, has_it) ? Scan(lane, cause).run() : std::vector<Stretch>();
}

std::vector<Stretch> scan_for_brief(const Lane& lane, double wide_s) {
  constexpr size_t kMostBrief = 16;
  constexpr double kBinsThatShowEdges = 8;
  std::vector<Stretch> found;
  for (size_t cause = 0; cause < kCauses; ++cause) {
    if (!rule_of(Cause(cause)).is_timed) continue;
    std::ranges::copy_if(scan_for(lane, Cause(cause)), std::back_inserter(found),
                         [&](const Stretch& each) {
                           return each.end_s - each.start_s < kBinsThatShowEdges * wide_s;
                         });
  }
  std::ranges::stable_sort(found, std::greater(), &Stretch::excess_s);
  return {found.begin(), found.begin() + std::min(found.size(), kMostBrief)};
}

}  // namespace lagline::analysis
