#include "analysis/reduce/causes/counters.h"

namespace lagline::analysis {

LaneCounters::LaneCounters(const Lane& lane, const std::vector<Look>& looks) : lane_(lane) {
  for (const Look& look : looks) {
    if (look.cycles <= 0) continue;
    counted_.resize(lane.bins.size());
    lane.spread(look.start_s, look.end_s, [&](size_t index, double share) {
      Counted& bin = counted_[index];
      bin.user_s += share * std::max(0.0F, look.cpu_s - look.system_s);
      bin.instructions += share * look.instructions;
      bin.cycles += share * look.cycles;
      bin.cache_misses += share * look.cache_misses;
      bin.stalled_cycles += share * look.stalled_cycles;
    });
  }
  std::vector<float> clocks;
  for (size_t i = 0; i < counted_.size(); ++i) {
    const Bin& bin = lane.bins[i];
    if (counted_[i].user_s <= 0 || bin.measured_s <= std::max(0.1 * lane.bin_s, 0.8 * bin.work_s))
      continue;
    usable_.push_back(i);
    clocks.push_back(counted_[i].cycles / counted_[i].user_s);
  }
  clock_hz_ = quantile(clocks, 0.75);
}

bool LaneCounters::spins(size_t bin) const {
  const Bin& of = lane_.bins[bin];
  return of.wait_s - of.stalled_wait_s - of.blocked_s > 0.1 * of.span_s;
}

double LaneCounters::known_work_s(size_t bin) const {
  return lane_.bins[bin].work_s + lane_.bins[bin].excess_s.of(Cause::more_work);
}

double LaneCounters::usual(double Counted::*count) const {
  constexpr size_t kLeastBins = 5;
  std::vector<float> rates;
  for (const size_t bin : usable_) {
    if (count != &Counted::instructions || !spins(bin))
      rates.push_back(ratio(counted_[bin].*count, known_work_s(bin)));
  }
  return rates.size() >= kLeastBins ? quiet_level(rates, 0.1) : 0;
}

}  // namespace lagline::analysis
