// The double's answers about its devices, its counters and NVML.
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "double.h"
#include "probes/cuda/nvidia/libraries.h"
#include "probes/cuda/nvidia/profiler_abi.h"

using namespace lagline::nvidia;

namespace {

constexpr uint32_t kNeighbourPid = 4'000'000;
constexpr uint32_t kMpsServerPid = 4'000'001;
/// Added to the handle of a MIG instance.
constexpr uintptr_t kInstance = 100;
/// NVML's codes.
constexpr Status kInvalidArgument = 2, kNotFound = 6;
constexpr const char* kDoubleMetrics[] = {"sm__inst_executed", "dram__bytes", "sm__alone"};
constexpr const char* kDoubleSuffixes[] = {".sum", ".max"};

/// sm__alone needs a pass of its own.
struct DoublePlan {
  uint8_t others = 0;
  uint8_t alone = 0;
};

uint64_t threads_at_push[4];
uint64_t threads_in_range;
bool has_waiting_kernel;

long setting_or(const char* name, long otherwise) {
  return double_setting(name) != 0 ? double_setting(name) : otherwise;
}

template <class T>
Status answer(T* result, std::type_identity_t<T> value) {
  *result = value;
  return 0;
}

uint32_t device_of(const void* handle) {
  return reinterpret_cast<uintptr_t>(handle) % kInstance - 1;
}
bool is_instance(const void* handle) { return reinterpret_cast<uintptr_t>(handle) > kInstance; }

/// In a container, NVML gives the numbers that the host has for processes.
uint32_t user_of(const void* handle) {
  return double_user(device_of(handle)) + double_setting("pid-shift");
}

}  // namespace

void double_set_kernel_waiting(bool is_waiting) { has_waiting_kernel = is_waiting; }

void double_await_all_devices() {
  if (has_waiting_kernel) std::abort();
}

#define DOUBLE_SUCCEEDS(function) \
  DOUBLE_EXPORT Status function() { return 0; }

DOUBLE_EXPORT Status cuDriverGetVersion(int* version) {
  return answer(version, setting_or("driver-version", 13000));
}
DOUBLE_EXPORT Status cuGetErrorName(Status, const char** name) {
  return answer(name, "CUDA_ERROR_UNKNOWN");
}
DOUBLE_EXPORT Status cuDeviceGetCount(int* count) { return answer(count, 2); }
DOUBLE_EXPORT Status cuDeviceGetName(char* name, int length, int) {
  std::snprintf(name, length, "Double");
  return 0;
}
DOUBLE_EXPORT Status cuDeviceGetUuid_v2(uint8_t* uuid, int device) { return answer(uuid, device); }
DOUBLE_EXPORT Status cuDeviceGetAttribute(int* value, DeviceAttribute attribute, int) {
  return answer(value, attribute == kCapabilityMinor ? 0 : 9);
}
DOUBLE_SUCCEEDS(cuDeviceTotalMem_v2)
DOUBLE_EXPORT Status cuDevicePrimaryCtxRetain(uintptr_t* context, int device) {
  return answer(context, device + 1);
}
DOUBLE_SUCCEEDS(cuCtxPushCurrent_v2)
DOUBLE_SUCCEEDS(cuCtxPopCurrent_v2)
DOUBLE_SUCCEEDS(cuStreamIsCapturing)

DOUBLE_EXPORT Status cuptiGetVersion(uint32_t* version) {
  return answer(version, setting_or("cupti-version", 130001));
}
DOUBLE_EXPORT Status cuptiGetResultString(Status, const char** name) {
  return answer(name, "CUPTI_ERROR_UNKNOWN");
}
DOUBLE_EXPORT Status cuptiGetDeviceId(Context context, uint32_t* device) {
  return answer(device, device_of(context));
}
DOUBLE_SUCCEEDS(cuptiActivitySetAttribute)

DOUBLE_SUCCEEDS(cuptiProfilerInitialize)
DOUBLE_EXPORT Status cuptiDeviceGetChipName(Parameters<ChipName>* block) {
  return answer(&block->fields.chip, "DB100");
}
DOUBLE_EXPORT Status cuptiProfilerGetCounterAvailability(Parameters<CounterAvailability>* block) {
  return answer(&block->fields.image_bytes, 1);
}
DOUBLE_EXPORT Status cuptiProfilerHostInitialize(Parameters<HostInitialize>* block) {
  return answer(&block->fields.host, reinterpret_cast<HostObject>(new DoublePlan));
}
DOUBLE_EXPORT Status cuptiProfilerHostDeinitialize(Parameters<HostOnly>* block) {
  delete reinterpret_cast<DoublePlan*>(block->fields.host);
  return 0;
}
DOUBLE_EXPORT Status cuptiProfilerHostGetBaseMetrics(Parameters<HostBaseMetrics>* block) {
  block->fields.names = kDoubleMetrics;
  return answer(&block->fields.count, block->fields.type == 0 ? std::size(kDoubleMetrics) : 0);
}
DOUBLE_EXPORT Status cuptiProfilerHostGetSubMetrics(Parameters<HostSubMetrics>* block) {
  block->fields.suffixes = kDoubleSuffixes;
  return answer(&block->fields.count, std::size(kDoubleSuffixes));
}
DOUBLE_SUCCEEDS(cuptiProfilerHostGetMetricProperties)
DOUBLE_EXPORT Status cuptiProfilerHostConfigAddMetrics(Parameters<HostMetrics>* block) {
  auto& plan = *reinterpret_cast<DoublePlan*>(block->fields.host);
  for (size_t i = 0; i < block->fields.count; ++i) {
    const std::string_view name = block->fields.names[i];
    const std::string_view base = name.substr(0, name.find('.'));
    if (std::ranges::count(kDoubleMetrics, base) == 0 ||
        std::ranges::count(kDoubleSuffixes, name.substr(base.size())) == 0) {
      return 17;
    }
    (base == "sm__alone" ? plan.alone : plan.others) = 1;
  }
  return 0;
}
DOUBLE_EXPORT Status cuptiProfilerHostGetConfigImageSize(Parameters<HostImageSize>* block) {
  return answer(&block->fields.image_bytes, 1);
}
DOUBLE_EXPORT Status cuptiProfilerHostGetConfigImage(Parameters<HostImage>* block) {
  const auto& plan = *reinterpret_cast<DoublePlan*>(block->fields.host);
  return answer(block->fields.image, plan.others + plan.alone);
}
DOUBLE_EXPORT Status cuptiProfilerHostGetNumOfPasses(Parameters<HostPasses>* block) {
  return answer(&block->fields.passes, *block->fields.image);
}
DOUBLE_EXPORT Status cuptiProfilerHostEvaluateToGpuValues(Parameters<HostEvaluate>* block) {
  for (size_t i = 0; i < block->fields.count; ++i) {
    block->fields.values[i] = double_setting("nan") != 0 ? __builtin_nan("") : threads_in_range;
  }
  return 0;
}
DOUBLE_EXPORT Status cuptiRangeProfilerEnable(Parameters<RangeEnable>* block) {
  block->fields.profiler = reinterpret_cast<RangeProfiler>(block->fields.context);
  return static_cast<Status>(double_setting("counter-error"));
}
DOUBLE_EXPORT Status cuptiRangeProfilerGetCounterDataSize(Parameters<RangeDataSize>* block) {
  return answer(&block->fields.data_bytes, 1);
}
DOUBLE_EXPORT Status cuptiRangeProfilerPushRange(Parameters<RangePush>* block) {
  const uint32_t device = device_of(block->fields.profiler);
  return answer(&threads_at_push[device], double_threads_launched(device));
}
DOUBLE_EXPORT Status cuptiRangeProfilerPopRange(Parameters<RangeOnly>* block) {
  const uint32_t device = device_of(block->fields.profiler);
  double_await_all_devices();
  return answer(&threads_in_range, double_threads_launched(device) - threads_at_push[device]);
}
DOUBLE_SUCCEEDS(cuptiRangeProfilerDisable)
DOUBLE_SUCCEEDS(cuptiRangeProfilerCounterDataImageInitialize)
DOUBLE_SUCCEEDS(cuptiRangeProfilerSetConfig)
DOUBLE_EXPORT Status cuptiRangeProfilerStart() {
  double_await_all_devices();
  return 0;
}
DOUBLE_SUCCEEDS(cuptiRangeProfilerStop)
DOUBLE_SUCCEEDS(cuptiRangeProfilerDecodeData)

DOUBLE_EXPORT Status nvmlInit_v2() { return static_cast<Status>(double_setting("nvml-error")); }
DOUBLE_EXPORT const char* nvmlErrorString(Status) { return "Driver Not Loaded"; }
DOUBLE_EXPORT Status nvmlDeviceGetHandleByUUID(const char* uuid, uintptr_t* device) {
  if (std::string_view(uuid).starts_with("MIG-") != (double_setting("mig") != 0)) return kNotFound;
  if (double_setting("mig") != 0)
    return answer(device, kInstance + uuid[std::size("MIG-0") - 1] - '0' + 1);
  return answer(device, uuid[std::size("GPU-0") - 1] - '0' + 1);
}
DOUBLE_EXPORT Status nvmlDeviceGetClockInfo(Nvml::Device device, int, uint32_t* mhz) {
  while (double_setting("nvml-hangs") != 0) pause();
  if (is_instance(device)) return kInvalidArgument;
  return answer(mhz, double_world(device_of(device)).clock_mhz);
}
DOUBLE_EXPORT Status nvmlDeviceGetCurrentClocksThrottleReasons(Nvml::Device device,
                                                               uint64_t* reasons) {
  return answer(reasons, double_world(device_of(device)).throttle_reasons);
}
DOUBLE_EXPORT Status nvmlDeviceGetComputeRunningProcesses_v3(Nvml::Device device, uint32_t* count,
                                                             Nvml::Process* processes) {
  *count = 0;
  if (double_setting("mps") != 0) processes[(*count)++] = {kMpsServerPid, 30 << 20};
  processes[(*count)++] = {user_of(device), 1 << 30};
  if (double_world(device_of(device)).neighbour_percent >= 0)
    processes[(*count)++] = {kNeighbourPid, 1 << 28};
  return 0;
}
DOUBLE_EXPORT Status nvmlDeviceGetMPSComputeRunningProcesses_v3(Nvml::Device device,
                                                                uint32_t* count,
                                                                Nvml::Process* processes) {
  processes[0] = {user_of(device), 1 << 30};
  return answer(count, double_setting("mps") != 0 ? 1 : 0);
}
DOUBLE_EXPORT Status nvmlDeviceGetDeviceHandleFromMigDeviceHandle(Nvml::Device instance,
                                                                  uintptr_t* device) {
  return is_instance(instance) ? answer(device, device_of(instance) + 1) : kInvalidArgument;
}
DOUBLE_EXPORT Status nvmlDeviceGetProcessUtilization(Nvml::Device device, Nvml::ProcessUse* uses,
                                                     uint32_t* count, uint64_t) {
  const int percent = double_world(device_of(device)).neighbour_percent;
  uses[0] = {.pid = double_setting("mps") != 0 ? kMpsServerPid : user_of(device), .sm_percent = 50};
  uses[1] = {.pid = kNeighbourPid, .sm_percent = static_cast<uint32_t>(percent)};
  return answer(count, percent > 0 ? 2 : 1);
}
