// The environment variables through which `lagline run` gives the probe its options.
#pragma once

#include <cstddef>

namespace lagline::nvidia {

/// Entries "DEVICE METRIC LABEL", separated by commas. Device -1 stands for each one.
inline constexpr char kCountersVariable[] = "LAGLINE_GPU_COUNTERS";
inline constexpr size_t kMaxCounters = 64;

/// "time UNIX_NS", or "kernel N NAME", "call N NAME" or "range N NAME" for the Nth occurrence.
/// With N = 0 the window opens and closes at every occurrence.
inline constexpr char kFromVariable[] = "LAGLINE_GPU_COUNTERS_FROM";
inline constexpr char kToVariable[] = "LAGLINE_GPU_COUNTERS_TO";
/// Kernel names, separated by commas.
inline constexpr char kKernelsVariable[] = "LAGLINE_GPU_COUNTERS_KERNELS";

/// If set, kernels are timed however fast they are launched.
inline constexpr char kTimeAllVariable[] = "LAGLINE_GPU_TIME_ALL";

}  // namespace lagline::nvidia
