#include "analysis/reduce/causes.h"

#include "analysis/base/statistics.h"
#include "analysis/reduce/pmu_causes.h"

namespace lagline::analysis {
namespace {

/// A thread does not see the hypervisor take its core, so that time looks like slow work.
void explain_by_steal(Lane& lane) {
  for (Bin& bin : lane.bins) {
    if (bin.steal_s <= 0 || bin.span_s <= 0) continue;
    const double stolen = std::min(0.95F, bin.steal_s / bin.span_s);
    const double measured_s = bin.measured_s + bin.excess_s.of(Cause::unexplained);
    reassign(bin, Cause::unexplained, Cause::preempted, stolen * measured_s);
    const double unmeasured_s = std::max(0.0F, bin.work_s - bin.measured_s - bin.blocked_s);
    const double spinning_s = std::max(0.0F, bin.wait_s - bin.stalled_wait_s - bin.blocked_s);
    bin.work_s -= stolen * unmeasured_s;
    bin.stalled_wait_s += stolen * spinning_s;
    bin.excess_s.of(Cause::preempted) += stolen * (unmeasured_s + spinning_s);
  }
}

/// By bin: the probe's mean time. It runs only at calls, so a bin without one takes the next.
std::vector<float> probe_times(const Lane& lane) {
  std::vector<float> times(lane.bins.size());
  float next = 0;
  for (size_t i = times.size(); i-- > 0;) {
    const Bin& bin = lane.bins[i];
    if (bin.probes >= 0.1) next = bin.probe_ns / bin.probes;
    times[i] = next;
  }
  return times;
}

void explain_by_probe(Track& track) {
  // How work follows the probe differs a little from spell to spell.
  constexpr double kAllowance = 0.1;
  if (track.quiet_probe_ns <= 0) return;
  const std::vector<float> times = probe_times(track.lane);
  for (size_t i = 0; i < times.size(); ++i) {
    if (times[i] <= 0) continue;
    Bin& bin = track.lane.bins[i];
    const double probe = times[i] / track.quiet_probe_ns;
    const double slower = std::pow(probe, track.sensitivity + kAllowance) - 1;
    reassign(bin, Cause::unexplained, Cause::slow_core, bin.measured_s * slower);
  }
}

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
void explain_by_faults(Track& track, const std::vector<Look>& looks) {
  constexpr double kTypicalFaultS = 0.5e-6;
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
    if (bin.measured_s > bin.work_s / 2) {
      fit.add(extra_faults(bin), bin.excess_s.of(Cause::unexplained));
    }
  }
  const bool fits = fit.fit() >= 0.2 && fit.slope() >= kLeastFaultS && fit.slope() <= kMostFaultS;
  // Where little of the work has a baseline, its excess shows only a part of the cost.
  track.fault_s = std::max(fits ? fit.slope() : 0, system_s_per_fault(looks));
  for (Bin& bin : track.lane.bins) {
    const double faults_s =
        extra_faults(bin) * (track.fault_s > 0 ? track.fault_s : kTypicalFaultS);
    const double rest_s =
        faults_s - reassign(bin, Cause::unexplained, Cause::page_faults, faults_s);
    // A receive touches its buffer, so faults can lengthen a call too.
    const double in_calls_s = std::min<double>(rest_s, bin.extra_wait_s() - bin.stalled_wait_s);
    if (in_calls_s > 0 && bin.measured_s > bin.work_s / 2) {
      bin.excess_s.of(Cause::page_faults) += in_calls_s;
      bin.stalled_wait_s += in_calls_s;
    }
  }
}

/// Sleep in a major fault is seen directly, so it needs no baseline.
void explain_by_paging(Lane& lane) {
  for (Bin& bin : lane.bins) {
    const float rest_s =
        bin.paging_s - reassign(bin, Cause::blocked, Cause::page_faults, bin.paging_s);
    const float rare_s = std::min(rest_s, bin.rare_sleep_s);
    bin.rare_sleep_s -= rare_s;
    bin.work_s -= rare_s;
    bin.excess_s.of(Cause::page_faults) += rare_s;
  }
}

}  // namespace

float reassign(Bin& bin, Cause from, Cause to, double most_s) {
  const auto moved_s =
      static_cast<float>(std::max(0.0, std::min<double>(bin.excess_s.of(from), most_s)));
  bin.excess_s.of(from) -= moved_s;
  bin.excess_s.of(to) += moved_s;
  return moved_s;
}

void explain_excess(Track& track, const std::vector<Look>& looks) {
  explain_by_steal(track.lane);
  explain_by_probe(track);
  explain_by_faults(track, looks);
  explain_by_paging(track.lane);
  explain_by_counters(track, looks);
}

}  // namespace lagline::analysis
