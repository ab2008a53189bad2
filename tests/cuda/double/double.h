// A test double for the CUDA driver, CUPTI and NVML, for what no machine at hand will do: fail,
// throttle, or have several GPUs. $DOUBLE holds settings such as "cupti-version=17,subscriber=1".
#pragma once

#include <cstdint>
#include <functional>

#include "probes/cuda/nvidia/cupti_abi.h"

#define DOUBLE_EXPORT extern "C" __attribute__((visibility("default")))

/// 0 if it is not set.
long double_setting(const char* name);

/// Stands for a CUfunction.
struct DoubleKernel {
  const char* symbol;
  int64_t duration_ns;
  /// What other threads do while the launching one is held up within its call.
  std::function<void()> meanwhile = {};
};

/// What the outside world is doing to a device.
struct DoubleWorld {
  /// Kernels take this many times as long.
  double slowdown = 1;
  uint32_t clock_mhz = 1980;
  uint64_t throttle_reasons = 0;
  /// -1 for no neighbour.
  int neighbour_percent = -1;
};

inline constexpr int kDoubleDevices = 4;

/// The double's counters count the threads that were launched, as if each were one instruction.
uint64_t double_threads_launched(uint32_t device);
// NVML is asked from another process, so these two are kept in the file that $DOUBLE_WORLD names.
DoubleWorld double_world(uint32_t device);
/// The process that launched there last.
uint32_t double_user(uint32_t device);
void double_note_use(uint32_t device);
void double_set_world(uint32_t device, const DoubleWorld& world);

/// Between these, a kernel of NCCL's runs that ends only when its fellow is launched.
DOUBLE_EXPORT void double_set_kernel_waiting(bool is_waiting);
/// Ends the process where the real thing would hang.
void double_await_all_devices();

/// For the current device.
DOUBLE_EXPORT void double_change_world(const DoubleWorld& world);
DOUBLE_EXPORT void double_set_device(uint32_t device);
DOUBLE_EXPORT int cuInit(unsigned flags);
DOUBLE_EXPORT int cuLaunchKernel(const DoubleKernel* kernel, uint32_t blocks, uint32_t threads);
/// For other languages. `symbol` must stay.
DOUBLE_EXPORT int double_launch(const char* symbol, int64_t duration_ns);
DOUBLE_EXPORT int cuMemcpyHtoD(size_t bytes);
DOUBLE_EXPORT int cuCtxSynchronize();
DOUBLE_EXPORT int cuProfilerStart();
DOUBLE_EXPORT int cuProfilerStop();
