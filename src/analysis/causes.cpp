#include "analysis/causes.h"

#include "analysis/statistics.h"

namespace lagline::analysis {
namespace {

/// Moves at most `most_s` of a positive excess to another cause, and returns how much.
float reassign(Bin& bin, Cause from, Cause to, double most_s) {
  const auto moved_s =
      static_cast<float>(std::max(0.0, std::min<double>(bin.excess_s.of(from), most_s)));
  bin.excess_s.of(from) -= moved_s;
  bin.excess_s.of(to) += moved_s;
  return moved_s;
}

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
  Lane& lane = track.lane;
  const std::vector<float> times = probe_times(lane);
  std::vector<float> while_working;
  for (size_t i = 0; i < times.size(); ++i) {
    const Bin& bin = lane.bins[i];
    if (times[i] > 0 && bin.work_s > 0.05 * bin.span_s) while_working.push_back(times[i]);
  }
  track.quiet_probe_ns = quiet_level(while_working, 0.1);
  if (track.quiet_probe_ns <= 0) return;

  // Code that fills the core suffers more from sharing it than the probe does.
  constexpr double kMostSensitivity = 2.5;
  Regression fit;
  for (size_t i = 0; i < times.size(); ++i) {
    const Bin& bin = lane.bins[i];
    if (times[i] <= 0) continue;
    fit.add(bin.measured_s * (times[i] / track.quiet_probe_ns - 1),
            bin.excess_s.of(Cause::unexplained));
  }
  const double sensitivity = fit.fit() >= 0.5 ? std::clamp(fit.slope(), 1.0, kMostSensitivity) : 1;
  for (size_t i = 0; i < times.size(); ++i) {
    Bin& bin = lane.bins[i];
    const double slower = times[i] / track.quiet_probe_ns - 1;
    reassign(bin, Cause::unexplained, Cause::slow_core, bin.measured_s * slower * sensitivity);
  }
}

/// Fits the cost of a fault from the bins themselves, within what faults are known to cost.
void explain_by_faults(Track& track) {
  constexpr double kLeastFaultS = 0.1e-6;
  constexpr double kMostFaultS = 50e-6;
  constexpr double kTypicalFaultS = 0.5e-6;
  constexpr double kMostMajorFaultS = 0.02;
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
  track.fault_s = fits ? fit.slope() : 0;
  for (Bin& bin : track.lane.bins) {
    const double faults_s = extra_faults(bin) * (fits ? fit.slope() : kTypicalFaultS);
    const double rest_s =
        faults_s - reassign(bin, Cause::unexplained, Cause::page_faults, faults_s);
    // A receive touches its buffer, so faults can lengthen a call too.
    const double in_calls_s = std::min<double>(rest_s, bin.extra_wait_s() - bin.stalled_wait_s);
    if (in_calls_s > 0 && bin.measured_s > bin.work_s / 2) {
      bin.excess_s.of(Cause::page_faults) += in_calls_s;
      bin.stalled_wait_s += in_calls_s;
    }
    reassign(bin, Cause::blocked, Cause::page_faults, bin.major_faults * kMostMajorFaultS);
  }
}

}  // namespace

void explain_excess(Track& track) {
  explain_by_steal(track.lane);
  explain_by_probe(track);
  explain_by_faults(track);
}

}  // namespace lagline::analysis
