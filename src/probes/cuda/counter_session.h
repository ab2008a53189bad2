// CUPTI's range profiler on one context. It counts this process only, and replays nothing.
#pragma once

#include "probes/cuda/nvidia/metrics.h"
#include "probes/cuda/probe.h"

namespace lagline::cuda {

/// The context must be current in each of these but release().
class CounterSession {
 public:
  /// Takes the GPU's counters until release(). `profiler` and `metrics` must outlive the session.
  Problem set_up(const nvidia::Profiler& profiler, nvidia::Context context, uint32_t device,
                 std::span<const char* const> metrics);
  /// Each waits for the context's work so far, which makes the edges exact.
  Problem begin();
  Problem end(double* values);
  void release();

 private:
  Problem plan(nvidia::Context context, uint32_t device);

  const nvidia::Profiler* profiler_ = nullptr;
  std::span<const char* const> metrics_;
  nvidia::MetricPlan plan_;
  nvidia::Image data_;
  nvidia::RangeProfiler ranges_ = nullptr;
};

}  // namespace lagline::cuda
