// Decides when CUPTI times kernels. While it does not, their launches are counted instead.
#pragma once

#include "probes/cuda/probe.h"

namespace lagline::cuda {

/// Reasons not to time kernels.
enum Untimed : uint32_t {
  /// Timing adds instructions to each kernel, which the counters would count.
  kForCounters = 1,
  /// The launch rate is so high that timing every kernel would slow the program.
  kForSampling = 2,
  // With these, copies and compilations are not traced either.
  kForPause = 4,
  /// CUPTI is not the probe's, or not yet.
  kForTool = 8,
};

/// Odd while kernels may go untimed. If it is even and unchanged across a launch, a record will
/// come.
extern std::atomic<uint32_t> timing_epoch;

/// Reads the settings.
void prepare_timing();
/// Returns CUPTI's error if something could not be switched on.
Status set_untimed(Untimed reason, bool applies);
bool is_untimed(Untimed reason);

/// The program runs kernels that no launch callback tells of, as graphs do: only records can count
/// them.
void forbid_sampling();
/// Decides from the timeline whether launches hold the program back. For one thread at a time.
void judge_load(Time now);
/// For each call that submits work. About every 10 ms it switches timing on or off.
void steer_sampling(Time now);

}  // namespace lagline::cuda
