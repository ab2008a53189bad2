// The thread touched pages that it did not have yet.
#include <fmt/format.h>

#include "analysis/base/wording.h"
#include "analysis/reduce/causes/causes.h"

namespace lagline::analysis {
namespace {

constexpr double kLeastFaultS = 0.1e-6;
constexpr double kMostFaultS = 50e-6;

/// What a fault costs by the kernel's time, which needs no baseline; 0 if the two do not go
/// together.
double system_s_per_fault(const std::vector<Look>& looks) {
  // The kernel's time comes in ticks, so it takes several to say anything.
  constexpr double kLeastSystemS = 0.05;
  Regression fit;
  double faults = 0;
  for (const Look& look : looks) {
    fit.add(look.minor_faults, look.system_s);
    faults += look.minor_faults;
  }
  const bool fits = fit.fit() >= 0.25 && fit.slope() >= kLeastFaultS &&
                    fit.slope() <= kMostFaultS && fit.slope() * faults >= kLeastSystemS;
  return fits ? fit.slope() : 0;
}

/// Fits the cost of a fault from the bins themselves, within what faults are known to cost.
Testimony hear_faults(const Track& track, const std::vector<Look>& looks) {
  constexpr double kTypicalFaultS = 0.5e-6;
  constexpr double kLeastFit = 0.2;
  std::vector<float> rates;
  for (const Bin& bin : track.lane.bins) {
    if (bin.measured_s > 0 && bin.work_s > 0) rates.push_back(bin.minor_faults / bin.work_s);
  }
  const double usual_rate = quiet_level(rates, 0.5);
  const auto extra_faults = [&](const Bin& bin) {
    return std::max(0.0, bin.minor_faults - usual_rate * bin.work_s);
  };
  Regression fit;
  for (const Bin& bin : track.lane.bins) {
    if (bin.measured_s > bin.work_s / 2)
      fit.add(extra_faults(bin), bin.excess_s.of(Cause::unexplained));
  }
  const bool fits =
      fit.fit() >= kLeastFit && fit.slope() >= kLeastFaultS && fit.slope() <= kMostFaultS;
  // Where little of the work has a baseline, its excess shows only a part of the cost.
  Testimony testimony{.event_s = std::max(fits ? fit.slope() : 0, system_s_per_fault(looks))};
  for (const Bin& bin : track.lane.bins) {
    const double faults_s =
        extra_faults(bin) * (testimony.event_s > 0 ? testimony.event_s : kTypicalFaultS);
    const double rest_s = faults_s - std::max(0.0F, bin.excess_s.of(Cause::unexplained));
    // A receive touches its buffer, so faults can lengthen a call too.
    const double in_calls_s = std::min<double>(rest_s, bin.extra_wait_s() - bin.stalled_wait_s);
    testimony.claims.push_back(
        {.unexplained_s = faults_s, .wait_s = bin.measured_s > bin.work_s / 2 ? in_calls_s : 0});
  }
  return testimony;
}

/// Sleep in a major fault is seen directly, so it needs no baseline.
Testimony hear_paging(const Track& track, const std::vector<Look>& /*looks*/) {
  Testimony testimony;
  for (const Bin& bin : track.lane.bins) {
    testimony.claims.push_back(
        {.blocked_s = bin.paging_s,
         .rare_sleep_s = bin.paging_s - std::max(0.0F, bin.excess_s.of(Cause::blocked))});
  }
  return testimony;
}

Explanation explain_faults(const Seen& seen) {
  const Activity& counted = seen.activity;
  std::string evidence =
      fmt::format("{} page faults", count_text(counted.minor_faults + counted.major_faults));
  if (counted.major_faults >= 1)
    evidence += fmt::format(", of which {} went to disk", count_text(counted.major_faults));
  if (const double fault_s = seen.track.cost_of_one_s(Cause::page_faults); fault_s > 0) {
    evidence += fmt::format("; each cost about {}", seconds_text(fault_s));
  }
  const bool paging = counted.blocked_s > seen.total_s / 2 && counted.major_faults >= 1;
  return {evidence, paging
                        ? "Give the job more memory, or read mapped files before they are needed."
                        : "Reuse buffers instead of mapping fresh memory, or use huge pages."};
}

}  // namespace

extern const CauseRule kPageFaults = {.least_s = 0.2,
                                      .may_be_own = true,
                                      .witnesses = {{{CauseWitness::Turn::counted, hear_faults},
                                                     {CauseWitness::Turn::counted, hear_paging}}},
                                      .explain = explain_faults};

}  // namespace lagline::analysis
