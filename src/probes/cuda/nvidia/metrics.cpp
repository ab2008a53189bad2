#include "probes/cuda/nvidia/metrics.h"

#include <sys/mman.h>

#include <cstring>

namespace lagline::nvidia {
namespace {

/// CUPTI opens these by name alone, which fails if its folder is not on the library path.
void load_beside_cupti(const char* cupti_path) {
  const char* slash = std::strrchr(cupti_path, '/');
  if (slash == nullptr) return;
  for (const char* file : {"libnvperf_host.so", "libnvperf_target.so"}) {
    dlopen(Message::of("%.*s/%s", static_cast<int>(slash - cupti_path), cupti_path, file).c_str(),
           RTLD_LAZY | RTLD_LOCAL);
  }
}

}  // namespace

Problem Profiler::open(const Cupti& library) {
  cupti = &library;
  Binder bind{library.library};
  bind(initialize, "cuptiProfilerInitialize");
  bind(chip_name, "cuptiDeviceGetChipName");
  bind(availability, "cuptiProfilerGetCounterAvailability");
  bind(host_initialize, "cuptiProfilerHostInitialize");
  bind(host_deinitialize, "cuptiProfilerHostDeinitialize");
  bind(base_metrics, "cuptiProfilerHostGetBaseMetrics");
  bind(sub_metrics, "cuptiProfilerHostGetSubMetrics");
  bind(metric_properties, "cuptiProfilerHostGetMetricProperties");
  bind(add_metrics, "cuptiProfilerHostConfigAddMetrics");
  bind(config_size, "cuptiProfilerHostGetConfigImageSize");
  bind(config_image, "cuptiProfilerHostGetConfigImage");
  bind(passes, "cuptiProfilerHostGetNumOfPasses");
  bind(evaluate, "cuptiProfilerHostEvaluateToGpuValues");
  bind(enable, "cuptiRangeProfilerEnable");
  bind(disable, "cuptiRangeProfilerDisable");
  bind(data_size, "cuptiRangeProfilerGetCounterDataSize");
  bind(initialize_data, "cuptiRangeProfilerCounterDataImageInitialize");
  bind(configure, "cuptiRangeProfilerSetConfig");
  bind(start, "cuptiRangeProfilerStart");
  bind(push, "cuptiRangeProfilerPushRange");
  bind(pop, "cuptiRangeProfilerPopRange");
  bind(stop, "cuptiRangeProfilerStop");
  bind(decode, "cuptiRangeProfilerDecodeData");
  if (bind.missing != nullptr) {
    return {Message::of("%s is too old for counters: it lacks %s", library.path, bind.missing),
            "set LAGLINE_CUPTI to the libcupti.so of CUDA 12.6 or later"};
  }
  load_beside_cupti(library.path);
  return {};
}

Problem Profiler::find_chip(uint32_t device, const char*& chip) const {
  if (const Status status = call(initialize, {})) return cupti->explain("read counters", status);
  Parameters<ChipName> name({.device = device});
  if (const Status status = chip_name(&name)) return cupti->explain("name the GPU's chip", status);
  chip = name->chip;
  return {};
}

bool Image::allocate(size_t wanted_bytes) {
  void* pages =
      mmap(nullptr, wanted_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) return false;
  *this = {static_cast<uint8_t*>(pages), wanted_bytes};
  return true;
}

void Image::release() {
  if (data != nullptr) munmap(data, bytes);
  *this = {};
}

Problem MetricPlan::make(const Profiler& profiler, const char* chip, const uint8_t* availability,
                         std::span<const char* const> names) {
  Parameters<HostInitialize> initialize({.chip = chip, .availability = availability});
  if (const Status status = profiler.host_initialize(&initialize)) {
    return profiler.cupti->explain(Message::of("find the metrics of %s", chip).c_str(), status);
  }
  host = initialize->host;
  if (names.empty()) return {};
  // All at once: CUPTI gives each separate addition a pass of its own.
  if (const Status status = call(profiler.add_metrics, {host, names.data(), names.size()})) {
    for (const char* const& name : names) {
      if (call(profiler.add_metrics, {host, &name, 1}) == 0) continue;
      return {Message::of("%s has no metric %s", chip, name),
              "`lagline doctor --gpu-counters` lists them"};
    }
    return profiler.cupti->explain("plan the counters", status);
  }
  Parameters<HostImageSize> size({.host = host});
  Status status = profiler.config_size(&size);
  if (status == 0 && !config.allocate(size->image_bytes)) return {Message::of("out of memory")};
  if (status == 0) status = call(profiler.config_image, {host, config.bytes, config.data});
  Parameters<HostPasses> count({.image_bytes = config.bytes, .image = config.data});
  if (status == 0) status = profiler.passes(&count);
  if (status != 0) return profiler.cupti->explain("plan the counters", status);
  passes = count->passes;
  return {};
}

void MetricPlan::release(const Profiler& profiler) {
  if (host != nullptr) call(profiler.host_deinitialize, {host});
  config.release();
  *this = {};
}

}  // namespace lagline::nvidia
