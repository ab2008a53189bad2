#include "probes/cuda/timing.h"

#include "probes/cuda/nvidia/settings.h"
#include "probes/cuda/submissions.h"
#include "probes/cuda/timeline.h"

namespace lagline::cuda {
namespace {

/// Timing a kernel costs its launch one or two microseconds.
constexpr double kFastLaunchesPerMs = 10;
/// Unless the GPU waits this much for the host, the host has time to spare.
constexpr double kStarvedShare = 0.2;
constexpr int64_t kJudgedEveryMs = 500;
/// So that a short run is timed in full.
constexpr int kJudgementsToSample = 4;
constexpr uint32_t kOneTimedIn = 12;

constexpr nvidia::ActivityKind kAlwaysTraced[] = {nvidia::kCopyActivity, nvidia::kMemsetActivity,
                                                  nvidia::kPeerCopyActivity, nvidia::kJitActivity};

Lock timing_lock;
std::atomic<uint32_t> untimed_reasons;
std::atomic<bool> sampling_forbidden;

/// What the probe's own thread remembers between its looks.
struct Steering {
  Time last_look;
  uint64_t last_submissions;
  Time last_judged;
  DeviceLoad last_load;
  int launch_bound_in_a_row;
} steering;

bool is_fast(uint64_t launches, Time time) {
  return static_cast<double>(launches) * ticks_for_ms(1) >= kFastLaunchesPerMs * time;
}

void judge_load(Time now) {
  if (now - steering.last_judged < ticks_for_ms(kJudgedEveryMs)) return;
  const DeviceLoad load = device_load();
  const Time seen = load.seen - steering.last_load.seen;
  if (seen < ticks_for_ms(20)) return;
  const bool launch_bound = is_fast(load.operations - steering.last_load.operations, seen) &&
                            load.starved - steering.last_load.starved > kStarvedShare * seen;
  steering.launch_bound_in_a_row = launch_bound ? steering.launch_bound_in_a_row + 1 : 0;
  steering.last_judged = now;
  steering.last_load = load;
}

}  // namespace

std::atomic<uint32_t> timing_epoch;

Status start_tracing() {
  if (recorder::tracing() || std::getenv(nvidia::kTimeAllVariable) != nullptr) {
    sampling_forbidden = true;
  }
  for (const nvidia::ActivityKind kind : kAlwaysTraced) {
    const Status status = cupti.enable(kind);
    if (status != 0 && kind != nvidia::kJitActivity) return status;
  }
  return cupti.enable(nvidia::kKernelActivity);
}

void set_tracing_paused(bool paused) {
  ++untimed_launches;
  set_untimed(kForPause, paused);
  for (const nvidia::ActivityKind kind : kAlwaysTraced)
    (paused ? cupti.disable : cupti.enable)(kind);
}

void set_untimed(Untimed reason, bool applies) {
  const Guard guard{timing_lock};
  if (!guard || (applies && reason == kForSampling && sampling_forbidden)) return;
  const uint32_t before = untimed_reasons;
  const uint32_t after = applies ? before | reason : before & ~reason;
  untimed_reasons = after;
  if (before == 0 && after != 0) {
    ++timing_epoch;
    cupti.disable(nvidia::kKernelActivity);
  } else if (before != 0 && after == 0) {
    cupti.enable(nvidia::kKernelActivity);
    ++timing_epoch;
  }
}

bool is_untimed(Untimed reason) { return (untimed_reasons & reason) != 0; }

void forbid_sampling() { sampling_forbidden = true; }

void steer_sampling(Time now, uint32_t random) {
  const uint64_t submissions = submission_count();
  const bool fast_now = is_fast(submissions - steering.last_submissions, now - steering.last_look);
  steering.last_submissions = submissions;
  steering.last_look = now;
  judge_load(now);
  // Drawn at random, so as not to fall into step with the program's loop.
  const bool skip = !sampling_forbidden && fast_now &&
                    steering.launch_bound_in_a_row >= kJudgementsToSample &&
                    random % kOneTimedIn != 0;
  if (skip != is_untimed(kForSampling)) set_untimed(kForSampling, skip);
}

}  // namespace lagline::cuda
