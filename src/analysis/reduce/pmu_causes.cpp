#include "analysis/reduce/pmu_causes.h"

#include "analysis/base/statistics.h"
#include "analysis/reduce/causes.h"

namespace lagline::analysis {
namespace {

/// What the counters saw in one bin, outside the kernel.
struct Counted {
  double user_s = 0;
  double instructions = 0;
  double cycles = 0;
  double cache_misses = 0;
  double stalled_cycles = 0;
};

std::vector<Counted> counted_by_bin(const Lane& lane, const std::vector<Look>& looks) {
  std::vector<Counted> counted(lane.bins.size());
  for (const Look& look : looks) {
    if (look.cycles <= 0) continue;
    lane.spread(look.start_s, look.end_s, [&](size_t index, double share) {
      Counted& bin = counted[index];
      bin.user_s += share * std::max(0.0F, look.cpu_s - look.system_s);
      bin.instructions += share * look.instructions;
      bin.cycles += share * look.cycles;
      bin.cache_misses += share * look.cache_misses;
      bin.stalled_cycles += share * look.stalled_cycles;
    });
  }
  return counted;
}

class CounterJudge {
 public:
  CounterJudge(Track& track, const std::vector<Look>& looks)
      : track_(track), lane_(track.lane), counted_(counted_by_bin(lane_, looks)) {
    std::vector<float> clocks;
    for (size_t i = 0; i < counted_.size(); ++i) {
      if (is_usable(i)) clocks.push_back(counted_[i].cycles / counted_[i].user_s);
    }
    clock_hz_ = quantile(clocks, 0.75);
    usual_instructions_ = usual(&Counted::instructions, true);
    usual_misses_ = usual(&Counted::cache_misses, false);
    usual_stalls_ = usual(&Counted::stalled_cycles, false);
  }

  void run() {
    const double miss_s = usual_stalls_ > 0 ? 0 : fit_miss_s();
    for (size_t i = 0; i < counted_.size(); ++i) {
      if (!is_usable(i)) continue;
      explain_by_instructions(i);
      explain_by_clock(i);
      explain_by_memory(i, miss_s);
      explain_the_rest(i);
    }
  }

 private:
  using Count = double Counted::*;

  /// The counters cover the whole thread, so they speak of its measured work only where that is
  /// nearly all of its work.
  bool is_usable(size_t i) const {
    const Bin& bin = lane_.bins[i];
    return counted_[i].user_s > 0 && bin.measured_s > 0.1 * lane_.bin_s &&
           bin.measured_s > 0.8 * bin.work_s;
  }

  /// A call that waits by spinning runs instructions too, though it hardly touches memory.
  bool spins(size_t i) const {
    const Bin& bin = lane_.bins[i];
    return bin.wait_s - bin.stalled_wait_s - bin.blocked_s > 0.1 * bin.span_s;
  }

  /// What the bin's work takes when quiet, with the work that larger classes have added.
  double known_work_s(size_t i) const {
    return lane_.bins[i].work_s + lane_.bins[i].excess_s.of(Cause::more_work);
  }

  /// The quiet count for each second of work, or 0.
  double usual(Count count, bool without_spinning) const {
    constexpr size_t kLeastBins = 5;
    std::vector<float> rates;
    for (size_t i = 0; i < counted_.size(); ++i) {
      if (!is_usable(i) || (without_spinning && spins(i))) continue;
      rates.push_back(ratio(counted_[i].*count, known_work_s(i)));
    }
    return rates.size() >= kLeastBins ? quiet_level(rates, 0.1) : 0;
  }

  double extra(size_t i, Count count, double usual_rate) const {
    return counted_[i].*count - usual_rate * known_work_s(i);
  }

  /// Without a count of stalls, a miss costs what the bins show, within what memory can take.
  double fit_miss_s() const {
    constexpr double kLeastMissS = 1e-9;
    constexpr double kMostMissS = 1e-6;
    Regression fit;
    for (size_t i = 0; i < counted_.size(); ++i) {
      if (!is_usable(i)) continue;
      fit.add(extra(i, &Counted::cache_misses, usual_misses_),
              lane_.bins[i].excess_s.of(Cause::unexplained));
    }
    const bool fits = fit.fit() >= 0.5 && fit.slope() >= kLeastMissS && fit.slope() <= kMostMissS;
    return fits ? fit.slope() : 0;
  }

  void explain(size_t i, Cause cause, double most_s, std::string_view text) {
    constexpr size_t kMostRemarks = 512;
    const float taken_s = reassign(lane_.bins[i], Cause::unexplained, cause, most_s);
    if (taken_s < 0.03 * lane_.bin_s) return;
    const double start_s = (lane_.first_bin + i) * lane_.bin_s;
    for (size_t back = remarks_.size(); back-- > 0;) {
      Remark& remark = remarks_[back];
      if (remark.cause != cause || remark.text != text) continue;
      if (start_s > remark.end_s + 1) break;
      remark.end_s = start_s + lane_.bin_s;
      return;
    }
    if (remarks_.size() < kMostRemarks)
      remarks_.push_back({start_s, start_s + lane_.bin_s, cause, std::string(text)});
  }

  /// A class holds a range of counts, so work can grow within it.
  void explain_by_instructions(size_t i) {
    if (usual_instructions_ <= 0 || spins(i)) return;
    const double extra_s =
        extra(i, &Counted::instructions, usual_instructions_) / usual_instructions_;
    reassign(lane_.bins[i], Cause::unexplained, Cause::more_work, extra_s);
  }

  void explain_by_clock(size_t i) {
    const Bin& bin = lane_.bins[i];
    const double slower = ratio(clock_hz_ * counted_[i].user_s, counted_[i].cycles, 1) - 1;
    explain(i, Cause::slow_core, known_work_s(i) * slower - bin.excess_s.of(Cause::slow_core),
            "its core's clock ran slower");
  }

  void explain_by_memory(size_t i, double miss_s) {
    // A core also stalls on its own units, so there must be misses enough for the stalls.
    constexpr double kMostStallPerMissS = 2e-6;
    if (usual_stalls_ <= 0) {
      explain(i, Cause::memory, extra(i, &Counted::cache_misses, usual_misses_) * miss_s,
              "the same work missed the cache more often");
      return;
    }
    double stalled_s = ratio(extra(i, &Counted::stalled_cycles, usual_stalls_), clock_hz_);
    if (usual_misses_ > 0)
      stalled_s = std::min(stalled_s, counted_[i].cache_misses * kMostStallPerMissS);
    explain(i, Cause::memory, stalled_s, "the same work stalled for more cycles");
  }

  /// The same instructions with no more stalls on memory: the core itself was slower, or shared.
  void explain_the_rest(size_t i) {
    constexpr double kBucketWidth = 0.25;
    const double rest_s = lane_.bins[i].excess_s.of(Cause::unexplained);
    const bool same_work = (usual_instructions_ > 0 && !spins(i)) ||
                           (track_.counts_instructions && rest_s > kBucketWidth * known_work_s(i));
    if (!same_work || usual_stalls_ <= 0) return;
    explain(i, Cause::slow_core, rest_s,
            "the same instructions took more cycles, and memory does not account for them");
  }

  const Track& track_;
  Lane& lane_;
  std::vector<Remark>& remarks_ = lane_.remarks;
  std::vector<Counted> counted_;
  double clock_hz_ = 0;
  double usual_instructions_ = 0;
  double usual_misses_ = 0;
  double usual_stalls_ = 0;
};

}  // namespace

void explain_by_counters(Track& track, const std::vector<Look>& looks) {
  const auto has_cycles = [](const Look& look) { return look.cycles > 0; };
  if (std::any_of(looks.begin(), looks.end(), has_cycles)) CounterJudge(track, looks).run();
}

}  // namespace lagline::analysis
