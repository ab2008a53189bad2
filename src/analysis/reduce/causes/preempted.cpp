// The thread could run and did not: context switches, steal time or a cgroup's quota.
#include <fmt/format.h>

#include "analysis/base/wording.h"
#include "analysis/reduce/causes/causes.h"

namespace lagline::analysis {
namespace {

/// A thread does not see the hypervisor take its core, so that time looks like slow work.
Testimony hear_steal(const Track& track, const std::vector<Look>& /*looks*/) {
  constexpr double kMostStolen = 0.95;
  Testimony testimony;
  for (const Bin& bin : track.lane.bins) {
    const double stolen = std::min(kMostStolen, ratio(bin.steal_s, bin.span_s));
    testimony.claims.push_back(
        {.unexplained_s = stolen * (bin.measured_s + bin.excess_s.of(Cause::unexplained)),
         .work_s = stolen * std::max(0.0F, bin.work_s - bin.measured_s - bin.blocked_s),
         .wait_s = stolen * (bin.wait_s - bin.stalled_wait_s - bin.blocked_s)});
  }
  return testimony;
}

Explanation explain_preemption(const Seen& seen) {
  const Activity& counted = seen.activity;
  const std::string share = percent_text(std::min(1.0, ratio(seen.excess_s, seen.length_s)));
  if (counted.steal_s >= seen.excess_s / 2) {
    return {fmt::format("the hypervisor took its core {} of the time (steal time {})", share,
                        seconds_text(counted.steal_s)),
            "Ask for dedicated cores, or move the virtual machine."};
  }
  Explanation said{
      fmt::format("off its core {} of the time, {} times", share, count_text(counted.preemptions)),
      fmt::format("Keep other processes off the job's cores on {}.", seen.host())};
  if (counted.steal_s >= seen.excess_s / 10) {
    said.evidence += fmt::format(", with {} of steal time", seconds_text(counted.steal_s));
  }
  if (counted.throttled_s >= seen.excess_s / 4) {
    said.evidence +=
        fmt::format("; its cgroup was throttled for {}", seconds_text(counted.throttled_s));
    said.advice = "Raise the cgroup's CPU quota, or run fewer ranks and threads within it.";
  }
  return said;
}

double awake_stake_s(const Bin& bin, double excess_s, double bin_s) {
  return at_least_part_of_bin(std::max<double>(bin.span_s - bin.blocked_s, excess_s), bin_s);
}

}  // namespace

extern const CauseRule kPreempted = {.stake_s = awake_stake_s,
                                     .marked = Marked::off_core,
                                     .is_timed = true,
                                     .interrupts = true,
                                     .witnesses = {{{CauseWitness::Turn::direct, hear_steal}}},
                                     .explain = explain_preemption};

}  // namespace lagline::analysis
