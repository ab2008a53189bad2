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
  kForPause = 4,
};

/// Odd while kernels may go untimed. If it is even and unchanged across a launch, a record will
/// come.
extern std::atomic<uint32_t> timing_epoch;

/// Starts tracing kernels, copies and compilations.
Status start_tracing();
void set_tracing_paused(bool paused);
void set_untimed(Untimed reason, bool applies);
bool is_untimed(Untimed reason);

/// The program runs kernels that no launch callback tells of, as graphs do: only records can count
/// them.
void forbid_sampling();
/// For the probe's own thread, about every 10 ms.
void steer_sampling(Time now, uint32_t random);

}  // namespace lagline::cuda
