#include "analysis/domains/samples/sample_scaler.h"

#include <algorithm>

#include "analysis/base/statistics.h"
#include "analysis/domains/samples/kernel_time.h"

namespace lagline::analysis {
namespace {

using format::HitDetail;

/// Beyond this, samples were missed for another reason, and the others do not stand for them.
constexpr double kLargestScale = 3;

bool has_returned(const Sighting& each) {
  return !each.in_kernel && each.has(HitDetail::kAtSystemCall);
}

}  // namespace

SampleScaler::Pauses& SampleScaler::pauses_of(const Sighting& sighting) {
  const format::Spot& spot = process_.catalog().spots[sighting.spot];
  return pauses_[{spot.frame.module, spot.function}];
}

void SampleScaler::note_running(const Sighting& sighting) {
  Pauses& pauses = pauses_of(sighting);
  ++pauses.samples;
  pauses.pausing += sighting.has(HitDetail::kPausing) ? 1 : 0;
}

/// The rest of a loop that is mostly at its `pause` spins too, and so do the interrupts there.
bool SampleScaler::spins(const Sighting& sighting) {
  if (!sighting.may_spin || !is_working(sighting.state)) return false;
  const Pauses& pauses = pauses_of(sighting);
  return sighting.has(HitDetail::kPausing) || 2 * pauses.pausing > pauses.samples;
}

/// Few samples meet sleep, and the observer's own waking ends a nap of microseconds. So what was
/// missed elsewhere must not give a call more time than it was timed to have taken. This is for
/// the first thread: the others may be cancelled in a call, which then has no time.
void SampleScaler::limit_to_call(Sighting& sighting) {
  if (call_time_left_s_.empty()) {
    const format::Catalog& catalog = process_.catalog();
    call_time_left_s_.resize(catalog.sites.size() + 1);
    for (const format::Cell& cell : catalog.cells) {
      if (cell.site >= catalog.sites.size()) continue;
      // A call that a longjmp has left is counted, with no time.
      call_time_left_s_[cell.site] +=
          cell.kind == format::CellKind::counted
              ? INFINITY
              : std::max<int64_t>(catalog.totals[cell.id].call, 0) * 1e-9;
    }
    for (const format::ThreadState& state : catalog.states) {
      if (state.open_site < catalog.sites.size()) call_time_left_s_[state.open_site] = INFINITY;
    }
  }
  // A record that was cut off has samples beyond its totals.
  if (!process_.catalog().end || sighting.site >= call_time_left_s_.size()) return;
  // A read that proves to be of a pipe is in no total.
  if (process_.catalog().name_of_site(sighting.site).role == Role::io) return;
  double& left_s = call_time_left_s_[sighting.site];
  sighting.sample.weight_s = std::min<double>(sighting.sample.weight_s, left_s);
  left_s = std::max(0.0, left_s - sighting.sample.weight_s);
}

ScaledSamples SampleScaler::scale(uint32_t thread, const SampleBatch& batch, bool has_stacks) {
  double user_s = 0;
  double kernel_s = 0;
  double asleep_s = 0;
  for (const Sighting& each : batch.sightings) {
    // A sleep is sampled a moment before its witness is read.
    if (each.sample.time_s > batch.witnessed_until_s + 0.002) continue;
    (is_asleep(each.state) ? asleep_s : each.in_kernel ? kernel_s : user_s) += each.sample.weight_s;
  }
  const auto scale_to = [&](double counted_s, double sampled_s) {
    return has_stacks && counted_s > 0 ? std::min(ratio(counted_s, sampled_s, 1), kLargestScale)
                                       : 1;
  };
  // Most hosts let no sample be taken in the kernel, and that time then has no stack.
  const double unsampled_s = kernel_s > 0 ? 0 : std::min(batch.system_s, batch.cpu_s);
  const double on_core = scale_to(batch.cpu_s - unsampled_s, user_s + kernel_s);
  const double asleep = scale_to(batch.blocked_s, asleep_s);
  const double wall_per_cpu = 1 + ratio(batch.preempted_s, batch.cpu_s);
  const bool mostly_faults = share_kernel_time({kernel_s, batch.faults}).faults_s > kernel_s / 2;
  ScaledSamples scaled{.sightings = batch.sightings,
                       .unmet_sleep_s = std::max(0.0, batch.blocked_s - asleep * asleep_s)};
  double spinning_s = 0;
  for (Sighting& each : scaled.sightings) {
    if (each.is_fault_sample()) continue;
    // A tick that the observer made up for does not tell what the kernel did.
    if (each.in_kernel && !each.has(HitDetail::kFaulting | HitDetail::kAtSystemCall)) {
      const bool faults = mostly_faults && !each.sample.in_call;
      each.sample.flags |= faults ? HitDetail::kFaulting : HitDetail::kAtSystemCall;
    }
    if (spins(each)) each.state = SampleState::spinning;
    if (each.state == SampleState::spinning) spinning_s += each.sample.weight_s;
    each.sample.weight_s *= is_asleep(each.state) ? asleep : on_core;
    if (thread == 0 && is_asleep(each.state) && each.sample.in_call) limit_to_call(each);
    if (each.state == SampleState::spinning && !each.sample.in_call)
      scaled.spinning_s += each.sample.weight_s * wall_per_cpu;
    if (each.is_at_barrier && is_asleep(each.state)) scaled.at_barriers_s += each.sample.weight_s;
  }
  if (unsampled_s > 0 && has_stacks) {
    if (thread != 0 && spinning_s > user_s / 2) {
      scaled.yielding_s = unsampled_s;
    } else {
      place_kernel_time(batch, unsampled_s, scaled.sightings);
    }
  }
  std::erase_if(scaled.sightings, [](const Sighting& each) { return each.is_fault_sample(); });
  return scaled;
}

/// Adds samples for it where page faults and returns from system calls were seen.
void SampleScaler::place_kernel_time(const SampleBatch& batch, double kernel_s,
                                     std::vector<Sighting>& scaled) {
  KernelSigns signs{kernel_s, batch.faults};
  std::vector<Sighting> added;
  for (const Sighting& each : scaled) {
    signs.fault_samples += each.is_fault_sample() ? 1 : 0;
    signs.returns_s += has_returned(each) ? each.sample.weight_s : 0;
    if (each.is_fault_sample() || has_returned(each)) added.push_back(each);
  }
  const KernelShares shares = share_kernel_time(signs);
  for (Sighting& each : added) {
    each.sample.weight_s = each.is_fault_sample()
                               ? shares.faults_s / signs.fault_samples
                               : each.sample.weight_s * shares.system_calls_s / signs.returns_s;
    if (each.state == SampleState::running) each.state = SampleState::kernel;
    scaled.push_back(each);
  }
  const double faults_s = signs.fault_samples == 0 ? shares.faults_s : 0;
  for (KeptSample look : batch.system) {
    look.node = unknown_callers();
    look.weight_s *= (shares.unknown_s + faults_s) / batch.system_s;
    look.flags = faults_s > shares.unknown_s ? HitDetail::kFaulting : 0;
    if (look.weight_s > 0) scaled.push_back({.sample = look, .state = SampleState::kernel});
  }
}

}  // namespace lagline::analysis
