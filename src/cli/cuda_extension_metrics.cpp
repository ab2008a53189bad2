// Asks CUPTI what a chip can count.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <stdexcept>

#include "cli/cuda_extension.h"
#include "cli/spelling.h"

namespace lagline::cli {
namespace {

using nvidia::Message;
using nvidia::Parameters;

}  // namespace

CudaLibraries::CudaLibraries(bool start_driver) {
  driver_problem = driver.open();
  // CUPTI can list a chip's metrics with no driver at all.
  if (driver_problem) driver.version = INT32_MAX;
  if (!driver_problem && start_driver) {
    nvidia::Status status = driver.init(0);
    if (status == 0) status = driver.device_count(&devices);
    if (status == nvidia::kCudaNoDevice || (status == 0 && devices == 0)) {
      driver_problem = {Message::of("the CUDA driver sees no GPU"),
                        "check CUDA_VISIBLE_DEVICES, and that the job was given a GPU"};
    } else if (status != 0) {
      driver_problem = {Message::of("the CUDA driver cannot start (%s)", driver.explain(status))};
    }
  }
  cupti_problem = cupti.open(driver);
  profiler_problem = cupti_problem ? cupti_problem : profiler.open(cupti);
}

ChipMetrics::ChipMetrics(const nvidia::Profiler& profiler, std::string chip)
    : profiler_(profiler), chip_(std::move(chip)) {
  if (const nvidia::Problem problem = lookup_.make(profiler_, chip_.c_str(), nullptr, {})) {
    throw std::runtime_error(
        fmt::format("{}; name a chip such as GA100 or GH100", problem.reason.view()));
  }
}

std::vector<GpuMetricInfo> ChipMetrics::base_metrics() const {
  std::vector<GpuMetricInfo> metrics;
  for (uint32_t type = 0; type < nvidia::kMetricTypes; ++type) {
    Parameters<nvidia::HostBaseMetrics> list({.host = lookup_.host, .type = type});
    if (profiler_.base_metrics(&list) != 0) continue;
    for (const char* name : std::span(list->names, list->count)) metrics.push_back({name, type});
  }
  std::ranges::sort(metrics, {}, &GpuMetricInfo::name);
  return metrics;
}

std::string ChipMetrics::description(const std::string& base) const {
  nvidia::MetricPropertiesParameters properties({.host = lookup_.host, .metric = base.c_str()});
  const bool known = profiler_.metric_properties(&properties) == 0;
  return known && properties->description != nullptr ? properties->description : "";
}

size_t ChipMetrics::passes(const std::vector<GpuCounter>& counters) const {
  std::vector<const char*> names;
  names.reserve(counters.size());
  for (const GpuCounter& counter : counters) names.push_back(counter.metric.c_str());
  nvidia::MetricPlan plan;
  // A metric that needs no counter at all, such as the duration, takes no pass.
  const size_t count =
      plan.make(profiler_, chip_.c_str(), nullptr, names) ? 0 : std::max<size_t>(plan.passes, 1);
  plan.release(profiler_);
  return count;
}

std::string ChipMetrics::suggestion(const GpuCounter& unknown) const {
  const size_t dot = unknown.metric.find('.');
  const std::vector<GpuMetricInfo> metrics = base_metrics();
  std::vector<std::string> names;
  names.reserve(metrics.size());
  for (const GpuMetricInfo& metric : metrics) names.push_back(metric.name);
  const std::string_view wanted = std::string_view(unknown.metric).substr(0, dot);
  if (wanted.find("__") == std::string_view::npos) {
    for (const GpuShortName& known : gpu_short_names()) names.emplace_back(known.name);
  }
  std::string base = nearest_name(wanted, names);
  const auto metric = std::ranges::find(metrics, base, &GpuMetricInfo::name);
  if (metric == metrics.end()) return base;

  Parameters<nvidia::HostSubMetrics> list({lookup_.host, metric->type, base.c_str()});
  if (profiler_.sub_metrics(&list) != 0) return base;
  return base +
         nearest_name(unknown.metric.substr(dot), {list->suffixes, list->suffixes + list->count});
}

std::string ChipMetrics::sets_that_fit(const std::vector<GpuCounter>& counters) const {
  std::vector<std::vector<GpuCounter>> sets;
  for (const GpuCounter& counter : counters) {
    const auto has_room = [&](std::vector<GpuCounter> set) {
      set.push_back(counter);
      return passes(set) == 1;
    };
    const auto set = std::ranges::find_if(sets, has_room);
    (set != sets.end() ? *set : sets.emplace_back()).push_back(counter);
  }
  std::vector<std::string> options;
  for (const std::vector<GpuCounter>& set : sets) {
    std::string labels;
    for (const GpuCounter& counter : set) labels += (labels.empty() ? "" : ",") + counter.label;
    options.push_back("--counters " + labels);
  }
  return fmt::format("{}", fmt::join(options, " and then "));
}

std::string ChipMetrics::objection(const std::vector<GpuCounter>& counters) const {
  for (const GpuCounter& counter : counters) {
    const size_t alone = passes({counter});
    if (alone == 0) {
      return fmt::format(
          "{} has no counter '{}'; did you mean {}? `lagline doctor --gpu-counters` lists them",
          chip_, counter.label, suggestion(counter));
    }
    if (alone > 1) {
      return fmt::format(
          "'{}' alone needs {} passes on {}, and Lagline replays nothing; leave it out, or measure "
          "it with ncu",
          counter.label, alone, chip_);
    }
  }
  const size_t together = passes(counters);
  if (counters.empty() || together == 1) return {};
  return fmt::format(
      "these GPU counters need {} passes on {}, and Lagline replays nothing; run with {}", together,
      chip_, sets_that_fit(counters));
}

}  // namespace lagline::cli
