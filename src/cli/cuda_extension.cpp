// The GPU's part of `lagline run`: has the driver and NVTX load the probe, and checks the counters.
#include "cli/cuda_extension.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <set>

#include "cli/extensions.h"
#include "probes/cuda/nvidia/settings.h"

namespace lagline::cli {
namespace {

constexpr int kCounterCheckTimeoutMs = 60'000;

/// Sets an injection variable, unless another tool has: there can be only one.
void inject_into(Launch& launch, const std::string& variable) {
  std::string& value = launch.environment[variable];
  if (!value.empty() && std::filesystem::path(value).filename() != launch.guest.filename()) {
    fmt::print(stderr, "lagline: {} names another tool, which is left in place of Lagline\n",
               variable);
    return;
  }
  value = launch.guest;
}

/// Empty if the counters can be had, and also if that cannot be told here, as on a login node. The
/// probe then gives its reason in the report.
std::string find_objection(const std::vector<GpuCounter>& counters, const std::string& given_chip) {
  const CudaLibraries cuda(given_chip.empty());
  if (!given_chip.empty()) {
    if (!cuda.profiler_problem) return ChipMetrics(cuda.profiler, given_chip).objection(counters);
    std::fprintf(stderr, "lagline: the GPU counters are not checked: %s\n",
                 std::string(cuda.profiler_problem.line().view()).c_str());
    return {};
  }
  if (cuda.driver_problem || cuda.profiler_problem) return {};
  std::set<std::string> checked;
  for (int device = 0; device < cuda.devices; ++device) {
    std::vector<GpuCounter> wanted;
    std::ranges::copy_if(counters, std::back_inserter(wanted), [&](const GpuCounter& counter) {
      return counter.device < 0 || counter.device == device;
    });
    const bool for_this_device = std::ranges::count(wanted, device, &GpuCounter::device) > 0;
    const char* chip = nullptr;
    if (cuda.profiler.find_chip(device, chip)) continue;
    if (!checked.insert(chip).second && !for_this_device) continue;
    std::string objection = ChipMetrics(cuda.profiler, chip).objection(wanted);
    if (!objection.empty()) return objection;
  }
  return {};
}

/// Keeps the driver, with its threads and descriptors, out of the process that starts the command.
std::string ask_in_child(const std::function<std::string()>& question) {
  int ends[2];
  if (pipe(ends) != 0) return {};
  const pid_t child = fork();
  if (child == 0) {
    std::string answer;
    try {
      answer = question();
    } catch (const std::exception& error) {
      answer = error.what();
    }
    _exit(write(ends[1], answer.data(), answer.size()) < 0 ? 1 : 0);
  }
  close(ends[1]);
  std::string answer;
  pollfd readable{.fd = ends[0], .events = POLLIN};
  while (child > 0 && poll(&readable, 1, kCounterCheckTimeoutMs) > 0) {
    char part[4096];
    const ssize_t length = read(ends[0], part, sizeof part);
    if (length <= 0) break;
    answer.append(part, length);
  }
  close(ends[0]);
  if (child > 0) {
    kill(child, SIGKILL);
    waitpid(child, nullptr, 0);
  }
  return answer;
}

class CudaRunExtension : public RunExtension {
 public:
  std::string source() const override { return "cuda"; }

  std::vector<Argument> arguments() override {
    return {
        {"--counters-from", &from_,
         "Start GPU counters at a time (2.5s), or at kernel:NAME@N, call:NAME@N or range:NAME@N; "
         "'profiler' counts between each cudaProfilerStart and Stop",
         "WHEN"},
        {"--counters-to", &to_, "Stop GPU counters at a time, or after an occurrence", "WHEN"},
        {"--counters-kernel", &kernels_, "Read GPU counters only for this kernel; may be repeated",
         "NAME"},
        {"--gpu-chip", &chip_,
         "Check GPU counters against this chip, such as GH100, not this host's", "CHIP"},
        {"--time-all-kernels", &time_all_, "Time every GPU kernel, however fast they are launched"},
    };
  }

  void prepare(Launch& launch) override {
    for (const char* variable : {nvidia::kCountersVariable, nvidia::kFromVariable,
                                 nvidia::kToVariable, nvidia::kKernelsVariable}) {
      launch.environment.erase(variable);
    }
    const std::vector<GpuCounter> counters = take_counters(launch);
    if (counters.empty() && !(from_.empty() && to_.empty() && kernels_.empty())) {
      throw UsageError(
          "--counters-from, --counters-to and --counters-kernel apply to GPU counters; name one, "
          "as "
          "in --counters inst_executed");
    }
    if (!counters.empty()) {
      set_window(launch);
      set_counters(launch, counters);
    }
    if (time_all_) launch.environment[nvidia::kTimeAllVariable] = "1";
    inject_into(launch, "CUDA_INJECTION64_PATH");
  }

 private:
  static std::vector<GpuCounter> take_counters(Launch& launch) {
    std::vector<GpuCounter> counters;
    std::erase_if(launch.counters, [&](const std::string& name) {
      const std::optional<GpuCounter> counter = parse_gpu_counter(name);
      if (counter && std::ranges::count(counters, name, &GpuCounter::label) == 0) {
        counters.push_back(*counter);
      }
      return counter.has_value();
    });
    if (counters.size() > nvidia::kMaxCounters) {
      throw UsageError(fmt::format("name at most {} GPU counters", nvidia::kMaxCounters));
    }
    return counters;
  }

  void set_counters(Launch& launch, const std::vector<GpuCounter>& counters) const {
    const std::string objection = ask_in_child([&] { return find_objection(counters, chip_); });
    if (!objection.empty()) throw UsageError(objection);
    // Again, so that times count from the command's start and not from before that check.
    set_window(launch);
    std::string& entries = launch.environment[nvidia::kCountersVariable];
    for (const GpuCounter& counter : counters) {
      entries += fmt::format("{} {} {},", counter.device, counter.metric, counter.label);
    }
  }

  void set_window(Launch& launch) const {
    auto& environment = launch.environment;
    if (from_ == "profiler") {
      if (!to_.empty()) {
        throw UsageError("--counters-from profiler ends at cudaProfilerStop; drop --counters-to");
      }
      environment[nvidia::kFromVariable] = "call 0 cudaProfilerStart";
      environment[nvidia::kToVariable] = "call 0 cudaProfilerStop";
    } else if (!from_.empty()) {
      environment[nvidia::kFromVariable] = parse_window_edge("--counters-from", from_);
    }
    if (!to_.empty()) environment[nvidia::kToVariable] = parse_window_edge("--counters-to", to_);
    if (!kernels_.empty()) {
      environment[nvidia::kKernelsVariable] = fmt::format("{}", fmt::join(kernels_, ","));
    }
  }

  std::string from_;
  std::string to_;
  std::vector<std::string> kernels_;
  std::string chip_;
  bool time_all_ = false;
};

class NvtxRunExtension : public RunExtension {
 public:
  std::string source() const override { return "nvtx"; }
  void prepare(Launch& launch) override {
    inject_into(launch, "NVTX_INJECTION64_PATH");
    // A plugin of the user's own stays. The probe hears of the communicators through that.
    std::string& plugin = launch.environment["NCCL_PROFILER_PLUGIN"];
    if (plugin.empty()) plugin = launch.guest;
  }
};

const RegisterExtension<RunExtension, CudaRunExtension> kCudaRunExtension;
const RegisterExtension<RunExtension, NvtxRunExtension> kNvtxRunExtension;

}  // namespace
}  // namespace lagline::cli
