#include "analysis/domains/steps/loop_finder.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "analysis/base/statistics.h"

namespace lagline::analysis {
namespace {

using Interval = BeatSeries::Interval;

constexpr size_t kMostIntervals = 16384;
constexpr size_t kFewestIntervals = 5;
/// A step is ordinary within this factor of the median.
constexpr double kOrdinaryFactor = 4;
/// Of a loop's steps and of its time. The rest may be stalls or checkpoints, and if those are very
/// few they may take any time.
constexpr double kLeastOrdinarySteps = 0.55;
constexpr double kLeastOrdinaryTime = 0.1;
constexpr double kNearlyAllSteps = 0.9;
/// A loop that lasts less than this share of the longest is a part of the start or the end.
constexpr double kLeastSpan = 0.5;
/// So many passes for each of another loop's are stages or micro-batches, and no steps.
constexpr double kMostStages = 8;
constexpr double kMostLayerPasses = 256;
/// So many that an equal count, or a multiple, is no chance.
constexpr double kManySteps = 40;

/// The first steps may load kernels, compile and allocate.
constexpr size_t kMostSetUpSteps = 3;
/// A step is slow from this many times the median of those around it.
constexpr double kSlowFactor = 1.5;
constexpr size_t kStepsAround = 64;

double median_length_s(std::span<const Interval> intervals, double share = 0.5) {
  std::vector<float> lengths_s;
  lengths_s.reserve(intervals.size());
  for (const Interval& each : intervals) lengths_s.push_back(each.length_s);
  return quantile(std::move(lengths_s), share);
}

struct Candidate {
  const BeatSeries* series = nullptr;
  double count = 0;

  double span_s() const { return series->last_s - series->first_s; }
};

/// Something may also occur a few times outside its loop, or be left out of the first steps.
bool is_about(double count, double wanted) {
  return std::abs(count - wanted) <= 1 + std::min(wanted / 50, 3.0);
}

/// How many things occur just as often.
double support_of(double count, const Recurrences& all) {
  return std::ranges::count_if(all.tallies, [&](uint64_t each) { return is_about(each, count); });
}

bool is_even(const BeatSeries& series) {
  const double median_s = median_length_s(series.intervals);
  double ordinary = 0, ordinary_s = 0;
  for (const Interval& each : series.intervals) {
    if (each.length_s > kOrdinaryFactor * median_s || each.length_s < median_s / kOrdinaryFactor)
      continue;
    ++ordinary;
    ordinary_s += each.length_s;
  }
  const double stands_for = ratio(series.last - series.first, series.intervals.size());
  if (ordinary >= kNearlyAllSteps * series.intervals.size()) return true;
  return ordinary >= kLeastOrdinarySteps * series.intervals.size() &&
         stands_for * ordinary_s >= kLeastOrdinaryTime * (series.last_s - series.first_s);
}

/// The most frequent first.
std::vector<Candidate> candidates_in(const Recurrences& all) {
  std::vector<Candidate> found;
  double longest_s = 0;
  for (const auto& [id, series] : all.series) {
    if (series.intervals.size() < kFewestIntervals || series.last_s <= series.first_s ||
        !is_even(series))
      continue;
    const auto total = all.counts.find(id);
    const Candidate& candidate = found.emplace_back(Candidate{
        &series,
        static_cast<double>(std::max(series.last, total != all.counts.end() ? total->second : 0))});
    longest_s = std::max(longest_s, candidate.span_s());
  }
  std::erase_if(found,
                [&](const Candidate& each) { return each.span_s() < kLeastSpan * longest_s; });
  std::ranges::stable_sort(found, std::greater(), &Candidate::count);
  return found;
}

/// How often it had occurred by a time within its span.
double count_at(const BeatSeries& series, double time_s) {
  const auto next = std::ranges::lower_bound(series.intervals, time_s, {}, &Interval::end_s);
  if (next == series.intervals.end()) return series.last;
  const double begin_s = next->end_s - next->length_s;
  if (time_s >= begin_s || next == series.intervals.begin())
    return next->number - ratio(next->end_s - time_s, next->length_s);
  const double unmeasured = next->number - 1 - next[-1].number;
  return next[-1].number + unmeasured * ratio(time_s - next[-1].end_s, begin_s - next[-1].end_s);
}

/// Whether `inner` occurs equally often in that share of `outer`'s steps, and at most so often.
bool encloses(const Candidate& outer, const Candidate& inner, double most_passes,
              double least_share = kNearlyAllSteps) {
  const double multiple = std::round(inner.count / outer.count);
  if (multiple > most_passes) return false;
  if (outer.count >= kManySteps && is_about(inner.count / multiple, outer.count)) return true;
  std::vector<float> counts;
  for (const Interval& each : outer.series->intervals) {
    const double begin_s = each.end_s - each.length_s;
    if (begin_s < inner.series->first_s || each.end_s > inner.series->last_s) continue;
    counts.push_back(count_at(*inner.series, each.end_s) - count_at(*inner.series, begin_s));
  }
  const double passes = std::round(median(counts));
  const auto fits = [&](float count) {
    return std::abs(count - passes) <= std::max(0.4, passes / 5);
  };
  return passes > 0 && counts.size() >= kFewestIntervals &&
         std::ranges::count_if(counts, fits) >= least_share * counts.size() - 1;
}

bool is_of_same_loop(const Candidate& rarer, const Candidate& of) {
  return rarer.count > 0.75 * of.count;
}

/// The most frequent that is even, or one of which that is a stage.
const Candidate* choose_by_rhythm(std::span<const Candidate> candidates, const Recurrences& all) {
  const Candidate* chosen = candidates.data();
  for (const Candidate& outer : candidates) {
    // A count that few things have is that of a stage, even if some steps leave the stage out.
    const bool is_likelier = support_of(outer.count, all) > 2 * support_of(chosen->count, all);
    if ((!is_of_same_loop(outer, *chosen) || is_likelier) &&
        encloses(outer, *chosen, kMostStages,
                 is_likelier ? kLeastOrdinarySteps : kNearlyAllSteps)) {
      chosen = &outer;
    }
  }
  // What most steps do, and the rest replace with something else, leads to a count that is short.
  return &*std::ranges::find_if(candidates, [&](const Candidate& each) {
    return is_of_same_loop(*chosen, each) &&
           2 * support_of(each.count, all) >= support_of(chosen->count, all);
  });
}

/// A network's layers come round as evenly as its steps. But many things happen once in a step,
/// such as the loss and the optimizer's work, and few in its logging. Null if that tells nothing.
const Candidate* choose_by_support(std::span<const Candidate> candidates, const Recurrences& all) {
  std::map<double, double, std::greater<>> supports;
  for (const uint64_t count : all.tallies) {
    if (count > kFewestIntervals && !supports.contains(count))
      supports[count] = support_of(count, all);
  }
  const auto followed = [&](double count) {
    const Candidate* best = nullptr;
    for (const Candidate& each : candidates) {
      const auto merit = [&](const Candidate& of) {
        return std::pair(of.series->intervals.size() / 8, of.count);
      };
      if (is_about(each.count, count) && (best == nullptr || merit(each) > merit(*best)))
        best = &each;
    }
    return best;
  };
  // From the best supported that has a followed loop around it, or is one, outwards.
  const Candidate* chosen = nullptr;
  double inner = 0, inner_support = 1;
  for (const auto& [count, support] : supports) {
    const auto is_around = [&, own = count](const Candidate& each) {
      return each.count <= own + 1 && is_about(own / std::round(own / each.count), each.count);
    };
    if (count >= kManySteps && support > inner_support &&
        std::ranges::any_of(candidates, is_around))
      std::tie(inner, inner_support) = std::pair(count, support);
  }
  for (const auto& [count, support] : supports) {
    const double passes = std::round(inner / count);
    if (count > inner || passes > kMostLayerPasses || !is_about(inner / passes, count) ||
        (count < inner && (passes == 1 || support < std::max(2.0, inner_support / 3)))) {
      continue;
    }
    const Candidate* series = followed(count);
    const auto is_within = [&, own = count](const Candidate& each) {
      return each.count > 1.5 * own && encloses(*series, each, kMostLayerPasses);
    };
    if (count < kManySteps && (series == nullptr || std::ranges::none_of(candidates, is_within)))
      continue;
    std::tie(inner, inner_support) = std::pair(count, support);
    if (series != nullptr) chosen = series;
  }
  return chosen;
}

void add_slow_steps(std::span<const Interval> intervals, double stands_for, Loop& loop) {
  for (size_t first = 0; first < intervals.size(); first += kStepsAround) {
    const size_t end = std::min(first + kStepsAround, intervals.size());
    const size_t from = end - std::min(end, kStepsAround);
    const double usual_s = median_length_s(intervals.subspan(from, end - from));
    for (const Interval& each : intervals.subspan(first, end - first)) {
      if (each.length_s < kSlowFactor * usual_s) continue;
      loop.slow.push_back({0, each.end_s - each.length_s, each.end_s});
      loop.slow_extra_s += stands_for * (each.length_s - usual_s);
    }
  }
  loop.slow_share = ratio(loop.slow.size(), intervals.size());
  loop.slow_extra_s = std::min(loop.slow_extra_s, loop.end_s - loop.start_s);
}

/// Of the counts that differ from this by an occurrence or so, the one that most things have.
uint64_t commonest_about(double count, const Recurrences& all) {
  std::map<uint64_t, int, std::greater<>> votes{{static_cast<uint64_t>(count), 0}};
  for (const uint64_t each : all.tallies) {
    if (is_about(each, count)) ++votes[each];
  }
  return std::ranges::max_element(votes, {}, [](const auto& each) { return each.second; })->first;
}

Loop loop_of(const Candidate& chosen, const Recurrences& all) {
  const BeatSeries& series = *chosen.series;
  std::span<const Interval> intervals = series.intervals;
  const double early_s = median_length_s(intervals.first(std::min(intervals.size(), kStepsAround)));
  // Quick steps are followed only after their first few.
  Loop loop{.count = commonest_about(chosen.count, all),
            .start_s = series.first_s - (series.first - 1) * early_s,
            .end_s = series.last_s};
  size_t set_up = 0;
  for (size_t i = 0; series.first + i <= kMostSetUpSteps && i + kFewestIntervals < intervals.size();
       ++i) {
    if (intervals[i].length_s >= 2 * early_s) set_up = i + 1;
  }
  if (set_up > 0) loop.start_s = intervals[set_up - 1].end_s;
  loop.start_s = std::clamp(loop.start_s, 0.0, loop.end_s);
  intervals = intervals.subspan(set_up);
  const size_t quarter = std::max<size_t>(intervals.size() / 4, 1);
  loop.measured = intervals.size();
  loop.median_s = median_length_s(intervals);
  loop.p99_s = median_length_s(intervals, 0.99);
  loop.early_s = median_length_s(intervals.first(quarter));
  loop.late_s = median_length_s(intervals.last(quarter));
  constexpr size_t kMostStretches = 400;
  const size_t length = intervals.size() / kMostStretches + 1;
  for (size_t first = 0; first < intervals.size(); first += length) {
    const auto stretch = intervals.subspan(first, std::min(length, intervals.size() - first));
    loop.stretches.push_back({stretch.back().end_s, median_length_s(stretch),
                              std::ranges::max(stretch, {}, &Interval::length_s).length_s});
  }
  add_slow_steps(intervals, ratio(series.last - series.first - set_up, intervals.size()), loop);
  return loop;
}

}  // namespace

void BeatSeries::add(uint64_t count, double time_s, const std::vector<double>& lengths_s) {
  if (count <= last || count <= lengths_s.size() || (last > 0 && time_s < last_s)) return;
  double start_s = time_s;
  for (const double length_s : lengths_s) start_s -= length_s;
  if (last == 0) std::tie(first, first_s) = std::pair(count - lengths_s.size(), start_s);
  std::tie(last, last_s) = std::pair(count, time_s);
  if (records++ % stride != 0) return;
  for (size_t i = lengths_s.size(); i-- > 0;) {
    intervals.push_back({start_s += lengths_s[i], static_cast<float>(lengths_s[i]), count - i});
  }
  if (intervals.size() < kMostIntervals) return;
  // In runs of a prime length, so as not to fall into step with a period of the program's.
  constexpr size_t kRun = 7;
  size_t index = 0;
  std::erase_if(intervals, [&](const Interval&) { return index++ / kRun % 2 == 1; });
  stride *= 2;
}

std::optional<Loop> find_loop(const Recurrences& all, bool is_interpreted) {
  const std::vector<Candidate> candidates = candidates_in(all);
  if (candidates.empty()) return std::nullopt;
  const Candidate* chosen = is_interpreted ? choose_by_support(candidates, all) : nullptr;
  return loop_of(chosen != nullptr ? *chosen : *choose_by_rhythm(candidates, all), all);
}

}  // namespace lagline::analysis
