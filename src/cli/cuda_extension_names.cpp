// The spellings of GPU counters and of their window.
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <chrono>
#include <cmath>

#include "cli/command.h"
#include "cli/cuda_extension.h"

namespace lagline::cli {
namespace {

constexpr GpuShortName kGpuShortNames[] = {
    {"inst_executed", "sm__inst_executed.sum", "instructions, counted once for each warp"},
    {"thread_inst_executed", "smsp__thread_inst_executed.sum",
     "instructions, counted for each active thread"},
    {"fp64_inst", "sm__inst_executed_pipe_fp64.sum", "double-precision warp instructions"},
    {"tensor_inst", "sm__inst_executed_pipe_tensor.sum", "tensor-core warp instructions"},
    {"warps_launched", "sm__warps_launched.sum", "warps"},
    {"blocks_launched", "sm__ctas_launched.sum", "thread blocks"},
    {"active_cycles", "sm__cycles_active.sum", "cycles with a warp, summed over multiprocessors"},
    {"dram_bytes", "dram__bytes.sum", "bytes read from and written to device memory"},
    {"dram_read_bytes", "dram__bytes_read.sum", "bytes read from device memory"},
    {"dram_write_bytes", "dram__bytes_write.sum", "bytes written to device memory"},
    {"l2_bytes", "lts__t_bytes.sum", "bytes requested of the L2 cache"},
    {"l1_bytes", "l1tex__t_bytes.sum", "bytes requested of the L1 caches"},
};

bool strip_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

std::optional<long> whole_number(std::string_view text) {
  long number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end() || number < 0) return std::nullopt;
  return number;
}

const GpuShortName* find_short_name(std::string_view name) {
  const auto* found = std::ranges::find(kGpuShortNames, name, &GpuShortName::name);
  return found != std::end(kGpuShortNames) ? found : nullptr;
}

/// Takes PAPI's ":device=0" and ":stat=sum".
void read_qualifiers(std::string_view qualifiers, GpuCounter& counter, std::string& statistic) {
  while (strip_prefix(qualifiers, ":")) {
    std::string_view qualifier = qualifiers.substr(0, qualifiers.find(':'));
    qualifiers.remove_prefix(qualifier.size());
    if (strip_prefix(qualifier, "stat=")) {
      statistic = qualifier;
      continue;
    }
    const auto device = strip_prefix(qualifier, "device=") ? whole_number(qualifier) : std::nullopt;
    if (!device || *device >= 32) {
      throw UsageError(fmt::format(
          "cannot read the GPU counter '{}': after its name may come :device=N (below 32) and "
          ":stat=sum",
          counter.label));
    }
    counter.device = static_cast<int>(*device);
  }
}

/// "2.5", "2.5s" or "300ms", in seconds.
std::optional<double> read_time(const std::string& text) {
  if (text.empty() || (std::isdigit(static_cast<unsigned char>(text[0])) == 0 && text[0] != '.')) {
    return std::nullopt;
  }
  char* unit = nullptr;
  const double number = std::strtod(text.c_str(), &unit);
  constexpr std::pair<std::string_view, double> kUnits[] = {{"", 1},   {"s", 1},    {"ms", 1e-3},
                                                            {"m", 60}, {"min", 60}, {"h", 3600}};
  for (const auto& [name, seconds] : kUnits) {
    if (name == unit && number * seconds < 1e9) return number * seconds;
  }
  return std::nullopt;
}

}  // namespace

std::span<const GpuShortName> gpu_short_names() { return kGpuShortNames; }

std::optional<GpuCounter> parse_gpu_counter(const std::string& name) {
  std::string_view rest = name;
  const bool from_papi = strip_prefix(rest, "cuda:::");
  if (from_papi && !strip_prefix(rest, "event:")) strip_prefix(rest, "metric:");
  const std::string_view base = rest.substr(0, rest.find(':'));
  const GpuShortName* known = find_short_name(base);
  // Each of NVIDIA's names has a unit and two underscores before it; no CPU event has.
  if (!from_papi && known == nullptr && base.find("__") == std::string_view::npos) {
    return std::nullopt;
  }
  GpuCounter counter{name, std::string(known != nullptr ? known->metric : base)};
  std::string statistic;
  read_qualifiers(rest.substr(base.size()), counter, statistic);
  const size_t dot = counter.metric.find('.');
  if (known != nullptr && !statistic.empty()) counter.metric.resize(dot);
  if (!statistic.empty() || dot == std::string::npos) {
    counter.metric.insert(std::min(dot, counter.metric.size()),
                          "." + (statistic.empty() ? "sum" : statistic));
  }
  const auto is_plain = [](unsigned char next) {
    return std::isalnum(next) != 0 || next == '_' || next == '.';
  };
  if (base.empty() || !std::ranges::all_of(counter.metric, is_plain)) {
    throw UsageError(fmt::format(
        "'{}' is not a GPU counter's name: `lagline doctor --gpu-counters` lists them", name));
  }
  return counter;
}

std::string parse_window_edge(const std::string& option, const std::string& text) {
  if (const auto seconds = read_time(text)) {
    const std::chrono::nanoseconds now = std::chrono::system_clock::now().time_since_epoch();
    return fmt::format("time {}", now.count() + std::llround(*seconds * 1e9));
  }
  for (const std::string_view kind : {"kernel", "call", "range"}) {
    std::string_view name = text;
    if (!strip_prefix(name, kind) || !strip_prefix(name, ":")) continue;
    const size_t at = name.rfind('@');
    const auto occurrence = at == std::string_view::npos ? 1 : whole_number(name.substr(at + 1));
    name = name.substr(0, at);
    if (!occurrence || *occurrence == 0 || name.empty()) break;
    if (kind == "call" && !name.starts_with("cu")) {
      throw UsageError(
          fmt::format("{}: '{}' is not a CUDA call; name one such as cudaMemcpy", option, name));
    }
    return fmt::format("{} {} {}", kind, *occurrence, name);
  }
  throw UsageError(fmt::format(
      "{}: cannot read '{}'; give a time such as 2.5s, or kernel:NAME@N, call:NAME@N or "
      "range:NAME@N, with N from 1",
      option, text));
}

}  // namespace lagline::cli
