// The core did the same work more slowly, as the speed probe or the CPU's counters show.
#include <fmt/format.h>

#include "analysis/base/wording.h"
#include "analysis/reduce/causes/counters.h"

namespace lagline::analysis {
namespace {

/// The probe runs only at calls, so a bin without one takes the next.
Testimony hear_probe(const Track& track, const std::vector<Look>& /*looks*/) {
  if (track.quiet_probe_ns <= 0) return {};
  Testimony testimony{std::vector<Claim>(track.lane.bins.size())};
  double probe_ns = 0;
  for (size_t i = testimony.claims.size(); i-- > 0;) {
    const Bin& bin = track.lane.bins[i];
    if (bin.probes >= 0.1) probe_ns = bin.probe_ns / bin.probes;
    if (probe_ns <= 0) continue;
    const double slower =
        most_core_slowdown(probe_ns / track.quiet_probe_ns, track.sensitivity) - 1;
    testimony.claims[i].unexplained_s = bin.measured_s * slower;
  }
  return testimony;
}

Testimony hear_clock(const Track& track, const std::vector<Look>& looks) {
  const LaneCounters counters(track.lane, looks);
  return counters.testify("its core's clock ran slower", [&](size_t bin) {
    const double slower =
        ratio(counters.clock_hz() * counters[bin].user_s, counters[bin].cycles, 1) - 1;
    return counters.known_work_s(bin) * slower - track.lane.bins[bin].excess_s.of(Cause::slow_core);
  });
}

/// The same instructions with no more stalls on memory: the core itself was slower, or shared.
Testimony hear_cycles(const Track& track, const std::vector<Look>& looks) {
  constexpr double kBucketWidth = 0.25;
  const LaneCounters counters(track.lane, looks);
  if (counters.usual(&Counted::stalled_cycles) <= 0) return {};
  const bool has_instructions = counters.usual(&Counted::instructions) > 0;
  return counters.testify(
      "the same instructions took more cycles, and memory does not account for them",
      [&](size_t bin) {
        const double rest_s = track.lane.bins[bin].excess_s.of(Cause::unexplained);
        const bool same_work =
            (has_instructions && !counters.spins(bin)) ||
            (track.counts_instructions && rest_s > kBucketWidth * counters.known_work_s(bin));
        return same_work ? rest_s : 0;
      });
}

Explanation explain_slow_core(const Seen& seen) {
  const double probe =
      ratio(ratio(seen.activity.probe_ns, seen.activity.probes), seen.track.quiet_probe_ns, 1);
  return {fmt::format("{}, and a fixed test loop (the speed probe) {}", seen.longer_text(),
                      percent_text(probe - 1)),
          fmt::format("Check {} for a busy sibling hyperthread, or a power or heat limit.",
                      seen.host())};
}

}  // namespace

extern const CauseRule kSlowCore = {.least_s = 0.4,
                                    .witnesses = {{{CauseWitness::Turn::probed, hear_probe},
                                                   {CauseWitness::Turn::inferred, hear_clock},
                                                   {CauseWitness::Turn::left_over, hear_cycles}}},
                                    .explain = explain_slow_core};

}  // namespace lagline::analysis
