// The parameter blocks of CUPTI's range profiler, which came with CUDA 12.6. See cupti_abi.h.
#pragma once

#include "probes/cuda/nvidia/cupti_abi.h"

namespace lagline::nvidia {

using HostObject = struct OpaqueHostObject*;
using RangeProfiler = struct OpaqueRangeProfiler*;

inline constexpr uint32_t kUserRange = 2;
inline constexpr uint32_t kUserReplay = 3;
inline constexpr uint32_t kMetricTypes = 3;

/// Each block starts with its size up to the end of its last field, which CUPTI takes as its
/// version. `kPadding` is what the compiler adds after that field.
template <class Fields, size_t kPadding = 0>
struct Parameters {
  size_t size = 2 * sizeof(size_t) + sizeof(Fields) - kPadding;
  void* reserved = nullptr;
  Fields fields;

  // NOLINTNEXTLINE(google-explicit-constructor): a call can then list just the fields.
  constexpr Parameters(const Fields& given = {}) : fields(given) {}
  Fields* operator->() { return &fields; }
};

struct NoFields {};

struct ChipName {
  size_t device;
  const char* chip;
};

struct CounterAvailability {
  Context context;
  size_t image_bytes;
  uint8_t* image;
};

struct HostInitialize {
  uint32_t profiler_type;
  const char* chip;
  const uint8_t* availability;
  HostObject host;
};

struct HostOnly {
  HostObject host;
};

struct HostMetrics {
  HostObject host;
  const char* const* names;
  size_t count;
};

struct HostBaseMetrics {
  HostObject host;
  uint32_t type;
  const char* const* names;
  size_t count;
};

struct HostSubMetrics {
  HostObject host;
  uint32_t type;
  const char* metric;
  size_t count;
  const char* const* suffixes;
};

struct HostMetricProperties {
  HostObject host;
  const char* metric;
  const char* description;
  const char* hardware_unit;
  const char* unit;
  uint32_t type;
};

struct HostImageSize {
  HostObject host;
  size_t image_bytes;
};

struct HostImage {
  HostObject host;
  size_t image_bytes;
  uint8_t* image;
};

struct HostPasses {
  size_t image_bytes;
  uint8_t* image;
  size_t passes;
};

struct HostEvaluate {
  HostObject host;
  const uint8_t* data;
  size_t data_bytes;
  size_t range;
  const char* const* names;
  size_t count;
  double* values;
};

struct RangeEnable {
  Context context;
  RangeProfiler profiler;
};

/// For disable, start and pop.
struct RangeOnly {
  RangeProfiler profiler;
};

struct RangeDataSize {
  RangeProfiler profiler;
  const char* const* names;
  size_t count;
  size_t max_ranges;
  uint32_t max_tree_nodes;
  size_t data_bytes;
};

struct RangeDataImage {
  RangeProfiler profiler;
  size_t data_bytes;
  uint8_t* data;
};

struct RangeConfig {
  RangeProfiler profiler;
  size_t config_bytes;
  const uint8_t* config;
  size_t data_bytes;
  uint8_t* data;
  uint32_t range_kind;
  uint32_t replay;
  size_t max_ranges;
  uint16_t nesting_levels;
  uint16_t min_nesting_level;
  size_t pass;
  uint16_t target_nesting_level;
};

struct RangePush {
  RangeProfiler profiler;
  const char* name;
};

struct RangeStop {
  RangeProfiler profiler;
  size_t pass;
  size_t target_nesting_level;
  uint8_t all_passes_submitted;
};

struct RangeDecode {
  RangeProfiler profiler;
  size_t dropped_ranges;
};

using InitializeParameters = Parameters<NoFields, sizeof(NoFields)>;
using MetricPropertiesParameters = Parameters<HostMetricProperties, 4>;
using RangeConfigParameters = Parameters<RangeConfig, 6>;
using RangeStopParameters = Parameters<RangeStop, 7>;

}  // namespace lagline::nvidia
