#include "analysis/domains/gpu/kernel_lines.h"

#include <fmt/format.h>

#include "analysis/base/statistics.h"
#include "analysis/base/wording.h"
#include "analysis/domains/samples/frames.h"

namespace lagline::analysis {
namespace {

constexpr std::string_view kBackwardPass = "(backward pass)";
constexpr size_t kMostKernelLines = 8;

auto key_of_line(const Frame& frame) { return std::tie(frame.function, frame.file, frame.line); }

std::vector<Frame> path_to(const GpuCatalog& gpu, uint32_t line) {
  if (line == format::kBackwardLine) return {{.function = std::string(kBackwardPass)}};
  std::vector<Frame> path;
  for (auto node = gpu.lines.find(line); node != gpu.lines.end();
       node = gpu.lines.find(node->second.caller)) {
    path.push_back(node->second.frame);
    path.back().module = kPythonModule;
  }
  std::ranges::reverse(path);
  return path;
}

/// The program's line from which its first threads wait longest for PyTorch's autograd.
std::optional<Frame> backward_line(const SampleProfile& samples) {
  const CallTree& tree = samples.tree;
  const ActingFrames acting(tree);
  const std::vector<double> totals_s = tree.totals_s();
  std::map<uint32_t, double> lines_s;
  for (uint32_t node = 1; node < tree.nodes().size(); ++node) {
    if (tree.name_at(node) != "backward" ||
        !tree.text(tree.entry_at(node).file).ends_with("torch/autograd/__init__.py")) {
      continue;
    }
    const std::vector<uint32_t> callers = acting.of(node);
    if (!callers.empty()) lines_s[tree.nodes()[callers[0]].entry] += totals_s[node];
  }
  if (lines_s.empty()) return std::nullopt;
  return tree.frame_of(tree.entry(heaviest(lines_s)));
}

/// The kernels of one rank, or the mean of the others'.
struct LinePart {
  const std::vector<Frame>* path;
  double own_s;
  double others_s;
};

/// Follows the calls inwards as long as one function holds most of the surplus, and stops at one
/// that the others hardly run. The backward pass has the same surplus, and does not tell whose.
Where place_of_surplus(std::vector<LinePart> parts) {
  std::erase_if(parts, [](const LinePart& each) { return each.path->front().module.empty(); });
  std::vector<Frame> stack;
  double all_s = 0;
  for (const LinePart& each : parts) all_s += each.own_s - each.others_s;
  for (size_t depth = 0; all_s > 0; ++depth) {
    std::erase_if(parts, [&](const LinePart& each) { return each.path->size() <= depth; });
    std::map<std::string_view, double> surplus_s, others_s;
    for (const LinePart& each : parts) {
      surplus_s[(*each.path)[depth].function] += each.own_s - each.others_s;
      others_s[(*each.path)[depth].function] += each.others_s;
    }
    if (surplus_s.empty() || surplus_s[heaviest(surplus_s)] < all_s / 2) break;
    const std::string_view function = heaviest(surplus_s);
    std::erase_if(parts, [&](auto& each) { return (*each.path)[depth].function != function; });
    std::map<uint32_t, double> lines_s;
    for (const LinePart& each : parts)
      lines_s[(*each.path)[depth].line] += each.own_s - each.others_s;
    stack.insert(stack.begin(), (*parts.front().path)[depth]);
    stack.front().line = heaviest(lines_s);
    const bool has_others = std::ranges::any_of(parts, &LinePart::others_s) || depth > 0;
    if (has_others && others_s[function] < surplus_s[function] / 20) break;
  }
  if (stack.empty()) return {};
  return {
      .function = stack[0].function, .file = stack[0].file, .line = stack[0].line, .stack = stack};
}

/// Sums over the finding's ranks, and over the others, for one rank each.
struct GpuWorkload {
  double ranks = 0;
  double computing_s = 0;
  double starved_s = 0;
};

void point_at_kernels(const GpuProfile& gpu, Finding& finding) {
  const bool is_lasting = finding.kind == "imbalance";
  const auto is_late = [&](int rank) {
    return !is_lasting || std::ranges::count(finding.ranks, rank) > 0;
  };
  GpuWorkload late, others;
  for (const GpuUse& use : gpu.devices) {
    if (use.step != finding.step) continue;
    GpuWorkload& side = is_late(use.rank) ? late : others;
    ++side.ranks;
    side.computing_s += use.busy_s - use.communication_s;
    side.starved_s += use.starved_in_steps_s.value_or(use.all_starved_s());
  }
  const double late_s = ratio(late.computing_s, late.ranks);
  const double others_s = ratio(others.computing_s, others.ranks);
  const double starved_s =
      ratio(late.starved_s, late.ranks) - ratio(others.starved_s, others.ranks);
  // Hosts that are late in turn leave their GPUs idle for as long as the job loses.
  if (is_lasting ? late_s - others_s <= starved_s
                 : late.starved_s >= finding.lost_s && starved_s > late_s / 4)
    return;
  std::vector<LinePart> parts;
  for (const RankLaunches& rank : gpu.launches) {
    for (const LaunchPath& each :
         rank.step == finding.step ? rank.paths : std::span<const LaunchPath>()) {
      const bool is_own = is_late(rank.rank);
      parts.push_back({&each.path, is_own ? each.time_s / late.ranks : 0,
                       is_own ? 0 : each.time_s / others.ranks});
    }
  }
  finding.is_of_device = true;
  Where where = place_of_surplus(std::move(parts));
  if (!where.function.empty()) finding.where = std::move(where);
  if (!is_lasting) return;
  finding.evidence += fmt::format("; its GPU computes for {}, and theirs for {}",
                                  seconds_text(late_s), seconds_text(others_s));
}

}  // namespace

void merge_lines(const std::vector<KernelLine>& own, std::vector<KernelLine>& all) {
  for (const KernelLine& line : own) {
    const auto known = std::ranges::find_if(all, [&](const KernelLine& each) {
      return key_of_line(each.frame) == key_of_line(line.frame);
    });
    known != all.end() ? void(known->time_s += line.time_s) : all.push_back(line);
  }
  std::ranges::stable_sort(all, std::greater(), &KernelLine::time_s);
}

std::vector<LaunchPath> share_among_lines(const GpuCatalog& gpu,
                                          std::map<uint32_t, GpuKernel>& kernels,
                                          size_t most_paths) {
  std::map<uint32_t, double> sampled, lines_s;
  for (const auto& [key, time] : gpu.line_times) sampled[key.first] += time;
  for (const auto& [key, time] : gpu.line_times) {
    const auto kernel = kernels.find(key.first);
    const std::vector<Frame> path = path_to(gpu, key.second);
    if (kernel == kernels.end() || path.empty()) continue;
    const double time_s = kernel->second.sums.time_s * ratio(time, sampled[key.first]);
    merge_lines({{path.back(), time_s}}, kernel->second.lines);
    if (!kernel->second.communication) lines_s[key.second] += time_s;
  }
  std::vector<LaunchPath> paths;
  paths.reserve(lines_s.size());
  for (const auto& [line, time_s] : lines_s) paths.push_back({path_to(gpu, line), time_s});
  std::ranges::stable_sort(paths, std::greater(), &LaunchPath::time_s);
  paths.resize(std::min(paths.size(), most_paths));
  return paths;
}

void conclude_kernel_lines(Result& result) {
  GpuProfile& gpu = result.gpu;
  for (Finding& finding : result.findings) {
    if (finding.is_of_rounds && !gpu.devices.empty()) point_at_kernels(gpu, finding);
  }
  if (gpu.launches.empty()) return;
  const std::optional<Frame> backward = backward_line(result.samples);
  for (GpuKernel& kernel : gpu.kernels) {
    kernel.lines.resize(std::min(kernel.lines.size(), kMostKernelLines));
    for (KernelLine& line : kernel.lines) {
      line.is_backward = line.frame.function == kBackwardPass;
      if (backward && line.is_backward) line.frame = *backward;
    }
    if (kernel.lines.empty()) continue;
    Where& where = kernel.launched_at;
    std::tie(where.function, where.file, where.line) = key_of_line(kernel.lines.front().frame);
  }
  gpu.launches = {};
}

}  // namespace lagline::analysis
