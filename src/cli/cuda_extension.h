// What the GPU's parts of `lagline run` and `lagline doctor` share.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "probes/cuda/nvidia/metrics.h"

namespace lagline::cli {

struct GpuShortName {
  std::string_view name;
  std::string_view metric;
  std::string_view meaning;
};

std::span<const GpuShortName> gpu_short_names();

/// One name given to --counters.
struct GpuCounter {
  /// As the user wrote it.
  std::string label;
  /// NVIDIA's full name.
  std::string metric;
  /// -1 for each device.
  int device = -1;
};

/// Nothing if the name is not meant for a GPU. Throws UsageError if it is, and is malformed.
std::optional<GpuCounter> parse_gpu_counter(const std::string& name);

/// The probe's spelling of a value of --counters-from or --counters-to. Throws UsageError.
std::string parse_window_edge(const std::string& option, const std::string& text);

struct GpuMetricInfo {
  std::string name;
  uint32_t type = 0;
};

/// The metrics of one chip, from CUPTI. It needs no GPU.
class ChipMetrics {
 public:
  /// Throws std::runtime_error if CUPTI does not know the chip.
  ChipMetrics(const nvidia::Profiler& profiler, std::string chip);
  ~ChipMetrics() { lookup_.release(profiler_); }
  ChipMetrics(const ChipMetrics&) = delete;
  ChipMetrics& operator=(const ChipMetrics&) = delete;

  /// Without their suffixes, sorted.
  std::vector<GpuMetricInfo> base_metrics() const;
  std::string description(const std::string& base) const;
  /// Why the chip cannot count these together, and what to ask for instead. Empty if it can.
  std::string objection(const std::vector<GpuCounter>& counters) const;

 private:
  /// 0 if one of them is unknown.
  size_t passes(const std::vector<GpuCounter>& counters) const;
  std::string suggestion(const GpuCounter& unknown) const;
  std::string sets_that_fit(const std::vector<GpuCounter>& counters) const;

  const nvidia::Profiler& profiler_;
  std::string chip_;
  nvidia::MetricPlan lookup_;
};

/// The driver, CUPTI and its profiler, opened as far as they are there.
struct CudaLibraries {
  nvidia::Driver driver{};
  nvidia::Cupti cupti{};
  nvidia::Profiler profiler{};
  int devices = 0;
  nvidia::Problem driver_problem;
  nvidia::Problem cupti_problem;
  nvidia::Problem profiler_problem;

  /// With `start_driver`, also initialises CUDA, which a process that forks must not do.
  explicit CudaLibraries(bool start_driver);
  CudaLibraries(const CudaLibraries&) = delete;
  CudaLibraries& operator=(const CudaLibraries&) = delete;
};

}  // namespace lagline::cli
