// Compares each class's operations, and the gaps in which they were already queued, with their
// quiet levels. A neighbour on the GPU stretches long kernels, but only leaves gaps between short
// ones.
#include <unordered_map>

#include "analysis/base/statistics.h"
#include "analysis/domains/gpu/gpu_conditions.h"

namespace lagline::analysis {
namespace {

using format::GpuWork;

constexpr double kLeastGpuSamples = 30;
constexpr size_t kLeastGpuIntervals = 4;
constexpr double kGpuBand = 0.15;
constexpr double kLeastLevelShare = 0.35;
/// A launch's own latency shows as a queued gap of a few microseconds whenever the queue is empty.
constexpr double kLaunchLatencyS = 20e-6;
/// A copy this small takes as long as an empty one.
constexpr double kSmallCopyBytes = 64 << 10;

/// What durations are compared by: a large copy's time follows its size.
double units_of(const GpuRow& row, GpuWork work) {
  if (work != GpuWork::copy && work != GpuWork::memset) return row.count;
  return std::max<double>(row.count, row.bytes / kSmallCopyBytes);
}

/// One quantity of one class, with a value for each interval.
struct GpuSeries {
  std::vector<float> values;
  double sum = 0;
  double weight = 0;

  void add(double amount, double units) {
    values.push_back(amount / units);
    sum += amount;
    weight += units;
  }

  /// One kernel at one geometry may do different work by turns, as a matrix product does in the
  /// layers of a network. Its values then keep leaving their level, whereas a slowdown comes and
  /// goes once.
  bool is_steady(double least_jump) const {
    const double level = quiet_level(values, kGpuBand);
    const double band = std::max(kGpuBand * level, least_jump);
    const auto at_level = [&](float value) { return std::abs(value - level) <= band; };
    size_t jumps = 0;
    for (size_t i = 1; i < values.size(); ++i) {
      jumps += at_level(values[i]) != at_level(values[i - 1]) ? 1 : 0;
    }
    return jumps <= std::max<size_t>(4, values.size() / 20) && 4 * jumps <= values.size() &&
           std::ranges::count_if(values, at_level) >= kLeastLevelShare * values.size();
  }
};

struct GpuSamples {
  GpuSeries durations;
  GpuSeries gaps;

  void add(const GpuRow& row, GpuWork work) {
    durations.add(row.time_s, units_of(row, work));
    gaps.add(row.queued_s, row.count);
  }
  bool enough() const {
    return gaps.weight >= kLeastGpuSamples && gaps.values.size() >= kLeastGpuIntervals;
  }
};

struct GpuLevel {
  double value = 0;
  /// It holds for every interval. Otherwise it is a mean, which holds only over many.
  bool steady = false;
};

struct GpuBaseline {
  GpuLevel duration;
  GpuLevel gap;
  /// It comes from intervals in which the witnesses saw nothing.
  bool from_quiet = false;
  /// Caches and clocks are still warming up before this.
  double warm_s = 0;
};

GpuLevel level_of(const GpuSeries& series, double least_jump) {
  if (series.is_steady(least_jump)) return {quiet_level(series.values, kGpuBand), true};
  return {ratio(series.sum, series.weight), false};
}

class GpuLaneFiller {
 public:
  GpuLaneFiller(const GpuTimeline& timeline, const std::vector<GpuClassFacts>& classes, Lane& lane)
      : intervals_(timeline.intervals()),
        classes_(classes),
        lane_(lane),
        conditions_(find_gpu_conditions(timeline, lane.remarks)) {
    find_baselines();
  }

  void fill(const std::function<uint64_t(uint32_t)>& place_of) {
    for (size_t i = 0; i < intervals_.size(); ++i)
      add_interval(intervals_[i], conditions_[i], place_of);
  }

  std::map<uint32_t, double> steady_kernels() const {
    std::map<uint32_t, double> durations_s;
    for (const auto& [gpu_class, baseline] : baselines_) {
      if (gpu_class != 0 && baseline.duration.steady &&
          facts_of(gpu_class).work == GpuWork::kernel) {
        durations_s[gpu_class] = baseline.duration.value;
      }
    }
    return durations_s;
  }

 private:
  /// A row's quiet time and its excess, in its operations and in the gaps before them.
  struct Verdict {
    double quiet_s = 0;
    double excess_s = 0;
    double quiet_gap_s = 0;
    double gap_excess_s = 0;
    bool measured = false;
  };

  const GpuClassFacts& facts_of(uint32_t gpu_class) const {
    static const GpuClassFacts kUnknown;
    return gpu_class < classes_.size() ? classes_[gpu_class] : kUnknown;
  }

  bool is_compared(const GpuRow& row) const {
    return row.count > 0 && facts_of(row.gpu_class).work != GpuWork::communication;
  }

  void find_baselines() {
    struct Gathered {
      GpuSamples all;
      GpuSamples quiet;
      double first_end_s = 0;
    };
    std::unordered_map<uint32_t, Gathered> gathered;
    std::vector<float> quiet_gaps;
    for (size_t i = 0; i < intervals_.size(); ++i) {
      for (const GpuRow& row : intervals_[i].rows) {
        if (!is_compared(row)) continue;
        const auto [entry, is_first] = gathered.try_emplace(row.gpu_class);
        Gathered& samples = entry->second;
        if (is_first) {
          samples.first_end_s = intervals_[i].end_s;
          continue;
        }
        samples.all.add(row, facts_of(row.gpu_class).work);
        if (conditions_[i].disturbed()) continue;
        samples.quiet.add(row, facts_of(row.gpu_class).work);
        quiet_gaps.push_back(row.queued_s / row.count);
      }
    }
    if (!quiet_gaps.empty()) usual_gap_s_ = median(std::move(quiet_gaps));
    for (const auto& [gpu_class, samples] : gathered) {
      // What is there nearly all along, such as ranks that share the GPU, is the usual state.
      const bool from_quiet = samples.quiet.enough() && 10 * samples.quiet.gaps.values.size() >=
                                                            samples.all.gaps.values.size();
      const GpuSamples& chosen = from_quiet ? samples.quiet : samples.all;
      if (!chosen.enough()) continue;
      baselines_[gpu_class] = {level_of(chosen.durations, 0),
                               level_of(chosen.gaps, kLaunchLatencyS), from_quiet,
                               samples.first_end_s};
    }
  }

  /// Too small to have a row in quiet slices, it got one here by being held up.
  Verdict judge_rare_row(const GpuRow& row, const GpuConditions& conditions) const {
    Verdict verdict{.quiet_s = row.time_s};
    const GpuClassFacts& facts = facts_of(row.gpu_class);
    if (!conditions.shared || !usual_gap_s_ || facts.timed < kLeastGpuSamples) return verdict;
    verdict.quiet_s = std::min<double>(row.time_s, facts.mean_s * row.count);
    verdict.excess_s = row.time_s - verdict.quiet_s;
    verdict.quiet_gap_s = std::min<double>(row.queued_s, *usual_gap_s_ * row.count);
    verdict.gap_excess_s = row.queued_s - verdict.quiet_gap_s;
    verdict.measured = true;
    return verdict;
  }

  Verdict judge(const GpuRow& row, const GpuInterval& interval,
                const GpuConditions& conditions) const {
    const auto found = baselines_.find(row.gpu_class);
    if (found == baselines_.end()) return judge_rare_row(row, conditions);
    const GpuBaseline& baseline = found->second;
    Verdict verdict{.quiet_s = row.time_s};
    if (interval.end_s <= baseline.warm_s && !conditions.disturbed()) return verdict;

    // Class 0 is a different mix each time.
    if (row.gpu_class != 0 &&
        (baseline.duration.steady || (baseline.from_quiet && conditions.disturbed()))) {
      verdict.quiet_s = baseline.duration.value * units_of(row, facts_of(row.gpu_class).work);
      verdict.excess_s = row.time_s - verdict.quiet_s;
      verdict.measured = true;
    }
    verdict.quiet_gap_s = std::min<double>(row.queued_s, baseline.gap.value * row.count);
    const double longer_s = row.queued_s - verdict.quiet_gap_s;
    const bool stands_out = baseline.gap.steady && longer_s > kLaunchLatencyS * row.count;
    if (stands_out || (conditions.shared && (baseline.from_quiet || baseline.gap.steady))) {
      verdict.gap_excess_s = longer_s;
    }
    return verdict;
  }

  /// A lower clock explains at most its share of the busy time, and no gap.
  static void name_causes(double excess_s, double gap_excess_s, double busy_s,
                          const GpuConditions& conditions, Activity& activity) {
    const double throttled_s =
        std::max(0.0, std::min(excess_s, conditions.throttled_share * busy_s));
    const double rest_s = excess_s - throttled_s + gap_excess_s;
    activity.excess_s.of(Cause::gpu_throttled) = throttled_s;
    activity.excess_s.of(conditions.shared && rest_s > 0 ? Cause::gpu_shared : Cause::unexplained) =
        rest_s;
  }

  void add_interval(const GpuInterval& interval, const GpuConditions& conditions,
                    const std::function<uint64_t(uint32_t)>& place_of) {
    const double busy_s = interval.busy_s - interval.communication_s;
    double operations_s = 0;
    for (const GpuRow& row : interval.rows) operations_s += is_compared(row) ? row.time_s : 0;
    // Operations on several streams overlap, and together take no more than the busy time.
    const double scale = std::min(1.0, ratio(busy_s, operations_s, 1));

    Activity activity;
    double excess_s = 0;
    double gap_excess_s = 0;
    std::pair<double, uint32_t> worst;
    for (const GpuRow& row : interval.rows) {
      if (!is_compared(row)) continue;
      const Verdict verdict = judge(row, interval, conditions);
      const double work_s = scale * verdict.quiet_s + verdict.quiet_gap_s;
      activity.work_s += work_s;
      activity.measured_s += verdict.measured ? work_s : 0;
      excess_s += scale * verdict.excess_s;
      gap_excess_s += verdict.gap_excess_s;
      if (row.gpu_class != 0) {
        worst = std::max(worst, {scale * verdict.excess_s + verdict.gap_excess_s, row.gpu_class});
      }
    }
    name_causes(excess_s, gap_excess_s, busy_s, conditions, activity);
    activity.span_s = interval.end_s - interval.begin_s - interval.unseen_s;
    activity.wait_s = activity.unknown_wait_s =
        std::max(0.0, activity.span_s - activity.work_s - excess_s - gap_excess_s);
    lane_.add(interval.begin_s, interval.end_s, activity);
    if (worst.second != 0) {
      lane_.mark(interval.begin_s, interval.end_s, Marked::slow, place_of(worst.second),
                 worst.first);
    }
  }

  const std::vector<GpuInterval>& intervals_;
  const std::vector<GpuClassFacts>& classes_;
  Lane& lane_;
  std::vector<GpuConditions> conditions_;
  std::unordered_map<uint32_t, GpuBaseline> baselines_;
  std::optional<double> usual_gap_s_;
};

}  // namespace

std::map<uint32_t, double> fill_gpu_lane(const GpuTimeline& timeline,
                                         const std::vector<GpuClassFacts>& classes,
                                         const std::function<uint64_t(uint32_t)>& place_of,
                                         Lane& lane) {
  GpuLaneFiller filler(timeline, classes, lane);
  filler.fill(place_of);
  return filler.steady_kernels();
}

}  // namespace lagline::analysis
