// The core waited longer for memory. Only the CPU's counters show it.
#include <fmt/format.h>

#include "analysis/reduce/causes/counters.h"

namespace lagline::analysis {
namespace {

/// Without a count of stalls, a miss costs what the bins show, within what memory can take.
Testimony hear_misses(const Lane& lane, const LaneCounters& counters) {
  constexpr double kLeastMissS = 1e-9;
  constexpr double kMostMissS = 1e-6;
  const double usual = counters.usual(&Counted::cache_misses);
  const auto extra = [&](size_t bin) {
    return counters[bin].cache_misses - usual * counters.known_work_s(bin);
  };
  Regression fit;
  for (const size_t bin : counters.usable_bins())
    fit.add(extra(bin), lane.bins[bin].excess_s.of(Cause::unexplained));
  if (fit.fit() < 0.5 || fit.slope() < kLeastMissS || fit.slope() > kMostMissS) return {};
  return counters.testify("the same work missed the cache more often",
                          [&](size_t bin) { return extra(bin) * fit.slope(); });
}

Testimony hear_stalls(const Track& track, const std::vector<Look>& looks) {
  // A core also stalls on its own units, so there must be misses enough for the stalls.
  constexpr double kMostStallPerMissS = 2e-6;
  const LaneCounters counters(track.lane, looks);
  const double usual = counters.usual(&Counted::stalled_cycles);
  if (usual <= 0) return hear_misses(track.lane, counters);
  const bool has_misses = counters.usual(&Counted::cache_misses) > 0;
  return counters.testify("the same work stalled for more cycles", [&](size_t bin) {
    const double stalled_s = ratio(
        counters[bin].stalled_cycles - usual * counters.known_work_s(bin), counters.clock_hz());
    return has_misses ? std::min(stalled_s, counters[bin].cache_misses * kMostStallPerMissS)
                      : stalled_s;
  });
}

Explanation explain_memory(const Seen& seen) {
  return {seen.longer_text() + ", waiting for memory",
          fmt::format("Look for another user of the cache or memory bus on {}.", seen.host())};
}

}  // namespace

extern const CauseRule kMemory = {.least_s = 0.4,
                                  .witnesses = {{{CauseWitness::Turn::inferred, hear_stalls}}},
                                  .explain = explain_memory};

}  // namespace lagline::analysis
