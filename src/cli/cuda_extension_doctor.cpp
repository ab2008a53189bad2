// The GPU's part of `lagline doctor`.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "cli/cuda_extension.h"
#include "cli/extensions.h"

namespace lagline::cli {
namespace {

using nvidia::Problem;

Diagnosis gpu_diagnosis(std::string name, const Problem& problem, std::string found) {
  if (!problem) return {std::move(name), true, std::move(found)};
  return {std::move(name), false, std::string(problem.reason.view()), problem.remedy};
}

std::string describe_gpus(const CudaLibraries& cuda) {
  std::map<std::string, int> counts;
  for (int device = 0; device < cuda.devices; ++device) {
    const nvidia::DeviceFacts facts = cuda.driver.describe(device);
    ++counts[fmt::format("{} (sm_{})", facts.name, facts.sm)];
  }
  std::vector<std::string> kinds;
  kinds.reserve(counts.size());
  for (const auto& [name, count] : counts) kinds.push_back(fmt::format("{} x {}", count, name));
  return fmt::format("{}; driver for CUDA {}.{}; {}", fmt::join(kinds, ", "),
                     cuda.driver.version / 1000, cuda.driver.version % 1000 / 10, cuda.cupti.path);
}

Problem try_gpu_tracing(const nvidia::Cupti& cupti) {
  nvidia::Status status = cupti.enable(nvidia::kKernelActivity);
  if (status == 0) status = cupti.disable(nvidia::kKernelActivity);
  return status != 0 ? cupti.explain("trace the GPU", status) : Problem{};
}

/// Takes the first device's counters for a moment: only that shows whether they are permitted and
/// free.
Problem try_gpu_counters(const CudaLibraries& cuda, const char*& chip) {
  if (Problem problem = cuda.profiler.find_chip(0, chip)) return problem;
  nvidia::Context context = nullptr;
  if (const nvidia::Status status = cuda.driver.retain_primary_context(&context, 0)) {
    return {nvidia::Message::of("GPU 0 cannot be used now (%s)", cuda.driver.explain(status))};
  }
  cuda.driver.push_context(context);
  nvidia::Parameters<nvidia::RangeEnable> enable({.context = context});
  const nvidia::Status status = cuda.profiler.enable(&enable);
  if (status != 0) return cuda.cupti.explain("read counters", status);
  nvidia::call(cuda.profiler.disable, {enable->profiler});
  return {};
}

class CudaDoctorExtension : public DoctorExtension {
 public:
  std::vector<Argument> arguments() override {
    return {{"--gpu-counters", &list_, "List the GPU's counters"},
            {"--gpu-chip", &chip_, "List those of this chip, such as GH100, which needs no GPU",
             "CHIP"}};
  }

  bool print_listing() override {
    if (!list_ && chip_.empty()) return false;
    const CudaLibraries cuda(chip_.empty());
    Problem problem = cuda.profiler_problem;
    const char* chip = chip_.c_str();
    if (chip_.empty() && cuda.driver_problem) {
      problem = {cuda.driver_problem.reason, "name a chip, as in --gpu-chip GH100"};
    }
    if (chip_.empty() && !problem) problem = cuda.profiler.find_chip(0, chip);
    if (problem) throw std::runtime_error(std::string(problem.line().view()));

    const ChipMetrics metrics(cuda.profiler, chip);
    fmt::print("Short names\n");
    for (const GpuShortName& known : gpu_short_names()) {
      fmt::print("  {:<22}{:<36}{}\n", known.name, known.metric, known.meaning);
    }
    fmt::print("\nMetrics of {} (a name with no suffix means .sum)\n", chip);
    for (const GpuMetricInfo& metric : metrics.base_metrics()) {
      fmt::print("  {:<56}  {}\n", metric.name, metrics.description(metric.name));
    }
    return true;
  }

  std::vector<Diagnosis> diagnose() override {
    const CudaLibraries cuda(true);
    // Without a GPU, one line says it all.
    if (cuda.driver_problem) return {gpu_diagnosis("cuda", cuda.driver_problem, "")};
    const Problem tracing = cuda.cupti_problem ? cuda.cupti_problem : try_gpu_tracing(cuda.cupti);
    const char* chip = "";
    const Problem counters =
        cuda.profiler_problem ? cuda.profiler_problem : try_gpu_counters(cuda, chip);
    nvidia::Nvml nvml{};
    return {
        gpu_diagnosis("cuda", tracing, tracing ? "" : describe_gpus(cuda)),
        gpu_diagnosis("gpu-counters", counters,
                      fmt::format("chip {}; --gpu-counters lists them", chip)),
        gpu_diagnosis("gpu-witness", nvml.open(), "clocks, throttling and neighbours, by NVML")};
  }

 private:
  bool list_ = false;
  std::string chip_;
};

const RegisterExtension<DoctorExtension, CudaDoctorExtension> kCudaDoctorExtension;

}  // namespace
}  // namespace lagline::cli
