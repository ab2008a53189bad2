// CUPTI's range profiler, and the planning of a set of metrics, which needs no GPU.
#pragma once

#include <span>

#include "probes/cuda/nvidia/libraries.h"
#include "probes/cuda/nvidia/profiler_abi.h"

namespace lagline::nvidia {

struct Profiler {
  template <class Fields>
  using Function = Status (*)(Parameters<Fields>*);

  const Cupti* cupti;
  Status (*initialize)(InitializeParameters*);
  Function<ChipName> chip_name;
  Function<CounterAvailability> availability;
  Function<HostInitialize> host_initialize;
  Function<HostOnly> host_deinitialize;
  Function<HostBaseMetrics> base_metrics;
  Function<HostSubMetrics> sub_metrics;
  Status (*metric_properties)(MetricPropertiesParameters*);
  Function<HostMetrics> add_metrics;
  Function<HostImageSize> config_size;
  Function<HostImage> config_image;
  Function<HostPasses> passes;
  Function<HostEvaluate> evaluate;
  Function<RangeEnable> enable;
  Function<RangeOnly> disable;
  Function<RangeDataSize> data_size;
  Function<RangeDataImage> initialize_data;
  Status (*configure)(RangeConfigParameters*);
  Function<RangeOnly> start;
  Function<RangePush> push;
  Function<RangeOnly> pop;
  Status (*stop)(RangeStopParameters*);
  Function<RangeDecode> decode;

  /// `library` must outlive this.
  Problem open(const Cupti& library);
  /// Starts the profiler if need be, and names a device's chip, such as "GH100".
  Problem find_chip(uint32_t device, const char*& chip) const;
};

/// Calls a profiler function whose block has nothing to read afterwards.
template <class Fields, size_t kPadding>
Status call(Status (*function)(Parameters<Fields, kPadding>*),
            const std::type_identity_t<Fields>& fields) {
  Parameters<Fields, kPadding> parameters(fields);
  return function(&parameters);
}

/// One of CUPTI's images, in pages of its own. It has no destructor, since the probe keeps some in
/// globals.
struct Image {
  uint8_t* data = nullptr;
  size_t bytes = 0;

  bool allocate(size_t wanted_bytes);
  void release();
};

/// How a chip would count a set of metrics.
struct MetricPlan {
  HostObject host = nullptr;
  Image config;
  size_t passes = 0;

  /// `availability` may be null. With no names, only `host` is set.
  Problem make(const Profiler& profiler, const char* chip, const uint8_t* availability,
               std::span<const char* const> names);
  void release(const Profiler& profiler);
};

}  // namespace lagline::nvidia
