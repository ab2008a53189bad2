#include "probes/cuda/timing.h"

#include "format/hash.h"
#include "probes/cuda/nvidia/settings.h"
#include "probes/cuda/submissions.h"
#include "probes/cuda/timeline.h"

namespace lagline::cuda {
namespace {

/// Timing a kernel costs its launch two or three microseconds.
constexpr double kFastLaunchesPerMs = 10;
/// Unless the GPU waits this much for the host, the host has time to spare.
constexpr double kStarvedShare = 0.2;
constexpr int64_t kJudgedEveryMs = 500;
/// So that a short run is timed in full.
constexpr int kLeadToSample = 4;
/// A load near the limits is judged now one way and now the other, and is still to be sampled.
constexpr int kMostLead = 2 * kLeadToSample;
constexpr uint32_t kOneTimedIn = 12;
constexpr int64_t kMeanSpellNs = 10'000'000;
/// Brief, so that the timed kernels remain a fair sample.
constexpr int64_t kSpellAfterStallNs = 500'000;

constexpr nvidia::ActivityKind kAlwaysTraced[] = {nvidia::kCopyActivity, nvidia::kMemsetActivity,
                                                  nvidia::kPeerCopyActivity, nvidia::kJitActivity};

Lock timing_lock;
std::atomic<uint32_t> untimed_reasons{kForTool};
std::atomic<bool> sampling_forbidden;

struct Judging {
  Time last_judged;
  DeviceLoad last_load;
  uint64_t last_submissions;
  /// How many more of the recent judgements found the program launch-bound than not.
  std::atomic<int> lead;
};
constinit Judging judging = {};

struct Steering {
  /// Whichever thread moves this on may use the rest.
  std::atomic<Time> next_look;
  format::Shared<Time> last_look;
  uint64_t last_submissions;
  uint64_t random;
};
constinit Steering steering = {};

bool is_fast(uint64_t launches, Time time) {
  return static_cast<double>(launches) * ticks_for_ms(1) >= kFastLaunchesPerMs * time;
}

Status trace_transfers(bool on) {
  for (const nvidia::ActivityKind kind : kAlwaysTraced) {
    const Status status = (on ? cupti.enable : cupti.disable)(kind);
    if (on && status != 0 && kind != nvidia::kJitActivity) return status;
  }
  return 0;
}

}  // namespace

std::atomic<uint32_t> timing_epoch{1};

void prepare_timing() {
  sampling_forbidden = recorder::tracing() || std::getenv(nvidia::kTimeAllVariable) != nullptr;
}

Status set_untimed(Untimed reason, bool applies) {
  const Guard guard{timing_lock};
  if (!guard || (applies && reason == kForSampling && sampling_forbidden)) return 0;
  const uint32_t before = untimed_reasons;
  const uint32_t after = applies ? before | reason : before & ~reason;
  untimed_reasons = after;
  const auto traces_transfers = [](uint32_t reasons) {
    return (reasons & (kForPause | kForTool)) == 0;
  };
  Status status = 0;
  if (traces_transfers(before) != traces_transfers(after)) {
    status = trace_transfers(traces_transfers(after));
  }
  if (before == 0 && after != 0) {
    ++timing_epoch;
    cupti.disable(nvidia::kKernelActivity);
  } else if (before != 0 && after == 0) {
    if (status == 0) status = cupti.enable(nvidia::kKernelActivity);
    ++timing_epoch;
  }
  return status;
}

bool is_untimed(Untimed reason) { return (untimed_reasons & reason) != 0; }

void forbid_sampling() { sampling_forbidden = true; }

void judge_load(Time now) {
  if (now - judging.last_judged < ticks_for_ms(kJudgedEveryMs)) return;
  const DeviceLoad load = device_load();
  const Time seen = load.seen - judging.last_load.seen;
  if (seen < ticks_for_ms(20)) return;
  const uint64_t submissions = submission_count();
  const bool launch_bound =
      is_fast(submissions - judging.last_submissions, now - judging.last_judged) &&
      load.starved - judging.last_load.starved > kStarvedShare * seen;
  judging.lead = std::clamp(judging.lead + (launch_bound ? 1 : -1), 0, kMostLead);
  judging.last_judged = now;
  judging.last_load = load;
  judging.last_submissions = submissions;
}

void steer_sampling(Time now) {
  // Its end is known only if the next operation is timed.
  const bool has_stalled =
      is_untimed(kForSampling) &&
      now - std::max(untimed_work().until, steering.last_look.get()) >= least_stall();
  Time due = steering.next_look.load(std::memory_order_relaxed);
  if ((now < due && !has_stalled) || due == INT64_MAX ||
      !steering.next_look.compare_exchange_strong(due, INT64_MAX)) {
    return;
  }
  const uint64_t submissions = submission_count();
  const bool fast_now =
      is_fast(submissions - steering.last_submissions, now - steering.last_look.get());
  steering.last_submissions = submissions;
  steering.last_look.set(now);
  // Drawn at random, as is the spell's length, so as not to fall into step with the program's loop.
  const uint64_t random = steering.random = format::mix(steering.random, now);
  const bool skip = !sampling_forbidden && fast_now && !has_stalled &&
                    judging.lead >= kLeadToSample && (random >> 48) % kOneTimedIn != 0;
  if (skip != is_untimed(kForSampling)) set_untimed(kForSampling, skip);
  const int64_t spell_ns =
      has_stalled ? kSpellAfterStallNs : kMeanSpellNs / 2 + (random >> 20) % kMeanSpellNs;
  steering.next_look = now + recorder::ticks_for_ns(spell_ns);
}

}  // namespace lagline::cuda
