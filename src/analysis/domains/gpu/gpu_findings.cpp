// What can be said of the GPUs only once all ranks are known.
#include <fmt/format.h>

#include "analysis/base/axis.h"
#include "analysis/base/statistics.h"
#include "analysis/base/wording.h"
#include "analysis/diagnose/thresholds.h"
#include "analysis/domains/gpu/gpu_code.h"
#include "analysis/domains/gpu/gpu_extension.h"
#include "analysis/domains/gpu/gpu_peers.h"
#include "analysis/domains/gpu/kernel_lines.h"

namespace lagline::analysis {
namespace {

/// Less is usual for a slow path, such as printf or the sine of a large angle.
constexpr uint64_t kHeavyLocalBytes = 256;
constexpr double kNotableKernelShare = 0.05;

Where where_of_gpu_kernel(const GpuKernel& kernel) {
  Where where = kernel.launched_at;
  where.call.clear();
  where.label = kernel.name;
  return where;
}

void find_gpu_jit(Result& result) {
  Finding finding{.kind = "jit"};
  std::set<int> ranks;
  for (const GpuCompilation& compilation : result.gpu.compilations) {
    finding.lost_s = std::max(finding.lost_s, compilation.time_s);
    ranks.insert(compilation.rank);
  }
  const GpuKernel* first = nullptr;
  size_t kernels = 0;
  for (const GpuKernel& kernel : result.gpu.kernels) {
    if (!kernel.code || !kernel.code->jit) continue;
    if (++kernels == 1) first = &kernel;
    ranks.insert(kernel.ranks.begin(), kernel.ranks.end());
  }
  if (ranks.empty()) return;
  finding.ranks.assign(ranks.begin(), ranks.end());
  finding.evidence = finding.lost_s > 0
                         ? "the driver spent " + seconds_text(finding.lost_s) + " compiling PTX"
                         : "the driver took compiled PTX from its cache this time";
  finding.advice = "Keep the driver's cache (CUDA_CACHE_PATH) between runs.";
  if (first != nullptr && result.gpu.jit_forced) {
    finding.where = where_of_gpu_kernel(*first);
    finding.advice = "Unset CUDA_FORCE_PTX_JIT.";
  } else if (first != nullptr) {
    finding.where = where_of_gpu_kernel(*first);
    finding.evidence += fmt::format("; {} of the kernels that ran had no machine code for sm_{}",
                                    kernels, first->sm);
    finding.advice = fmt::format("Build {0} with -gencode arch=compute_{1},code=sm_{1}.",
                                 first->code->library, first->sm);
  }
  result.findings.push_back(std::move(finding));
}

void find_gpu_local_memory(Result& result) {
  double all_s = 0;
  for (const GpuKernel& kernel : result.gpu.kernels) all_s += kernel.sums.time_s;
  for (const GpuKernel& kernel : result.gpu.kernels) {
    if (kernel.sums.time_s <= kNotableKernelShare * all_s) return;
    if (kernel.communication || kernel.local_bytes.value_or(0) < kHeavyLocalBytes) continue;
    result.findings.push_back(
        {.kind = "local-memory",
         .ranks = kernel.ranks,
         .where = where_of_gpu_kernel(kernel),
         .evidence = fmt::format(
             "each thread keeps {} bytes in local memory, and the kernel takes {} of the kernels' "
             "time; what that costs was not measured",
             count_text(*kernel.local_bytes), percent_text(kernel.sums.time_s / all_s)),
         .advice = "Look for arrays indexed at run time and for spills (nvcc -Xptxas -v)."});
  }
}

/// Ranks on one GPU get it in turn, so they are late for each other whatever their work.
void blame_shared_gpus(Result& result) {
  for (Finding& finding : result.findings) {
    if (!finding.is_of_rounds) continue;
    std::map<std::string_view, std::set<int>> users;
    for (const GpuUse& use : result.gpu.devices) {
      if (use.step == finding.step && !use.uuid.empty()) users[use.uuid].insert(use.rank);
    }
    std::set<int> sharers;
    double queued_s = 0;
    for (const GpuUse& use : result.gpu.devices) {
      if (use.step != finding.step || users[use.uuid].size() < 2) continue;
      sharers.insert(use.rank);
      if (std::ranges::binary_search(finding.ranks, use.rank)) queued_s += use.queued_s;
    }
    if (queued_s <= finding.lost_s) continue;
    finding = {.kind = "placement",
               .ranks = {sharers.begin(), sharers.end()},
               .lost_s = finding.lost_s,
               .evidence = fmt::format("ranks share a GPU: their kernels wait {} for their turn, "
                                       "and the others for those",
                                       seconds_text(queued_s)),
               .advice = "Give each rank a GPU of its own. That gains at least this much.",
               .step = finding.step};
  }
}

/// A host that is steps ahead of its GPU can lose some time, and the job none.
void bound_by_idle_time(Result& result) {
  if (!result.loop || !result.loop->is_training) return;

  std::erase_if(result.incidents, [&](Incident& incident) {
    double idle_s = 0;
    for (const RankSamples& rank : result.samples.ranks) {
      if (rank.step != incident.step || !std::ranges::binary_search(incident.ranks, rank.rank))
        continue;
      const GpuIdleTime& exact = rank.gpu_idle;
      if (exact.by_window_s.empty() || incident.threads.empty() ||
          incident.cause == Cause::network || incident.start_s < exact.from_s ||
          incident.end_s > exact.to_s) {
        return false;
      }
      const Axis windows{(exact.to_s - exact.from_s) / exact.by_window_s.size(), 0,
                         exact.by_window_s.size()};
      const size_t first = windows.cell_at(incident.start_s - exact.from_s);
      const size_t last = windows.cell_at(incident.end_s - exact.from_s);
      for (size_t i = first; i <= last; ++i) idle_s += exact.by_window_s[i];
    }
    const double share = std::min(1.0, ratio(idle_s, incident.lost_s));
    incident.lost_s *= share;
    for (double& part_s : incident.breakdown) part_s *= share;
    return incident.lost_s < least_cost_s(result.wall_s);
  });
}

Source& gpu_source(Result& result, std::string_view name) {
  const auto found = std::ranges::find(result.sources, name, &Source::name);
  return found != result.sources.end() ? *found
                                       : result.sources.emplace_back(Source{std::string(name)});
}

void add_reason(Source& source, const std::string& reason) {
  source.reason += (source.reason.empty() ? "" : "; ") + reason;
}

void name_counter_owners(Result& result) {
  constexpr int kAnyStep = -1;
  std::map<std::pair<int, std::string_view>, int> owners;
  for (const GpuUse& use : result.gpu.devices) {
    if (!use.counters_rank) continue;
    for (const int step : {use.step, kAnyStep}) owners.try_emplace({step, use.uuid}, use.rank);
  }
  std::set<int> sharing_owners;
  for (GpuUse& use : result.gpu.devices) {
    // Steps may run at the same time.
    const auto owner =
        owners.find({owners.contains({use.step, use.uuid}) ? use.step : kAnyStep, use.uuid});
    if (!use.counters_wanted || use.counters_rank || owner == owners.end()) continue;
    use.counters_rank = owner->second;
    sharing_owners.insert(owner->second);
  }
  if (sharing_owners.empty()) return;
  add_reason(gpu_source(result, "gpu-counters"),
             fmt::format("on shared GPUs only {} counted, and only its own kernels",
                         ranks_text({sharing_owners.begin(), sharing_owners.end()})));
}

void add_gpu_problem(Result& result, const std::string& problem) {
  add_reason(gpu_source(result, "cuda"), problem);
  result.problems.push_back(problem);
}

void explain_missing_ends(Result& result, const std::vector<int>& listed, std::string_view why) {
  if (listed.empty()) return;
  const std::set<int> ranks(listed.begin(), listed.end());
  add_gpu_problem(result, fmt::format("the last GPU operations of {} are missing: {}",
                                      ranks_text({ranks.begin(), ranks.end()}), why));
}

void explain_handovers(Result& result) {
  const std::vector<GpuHandovers>& all = result.gpu.handovers;
  if (all.empty()) return;
  std::set<int> ranks;
  for (const GpuHandovers& handovers : all) ranks.insert(handovers.rank);
  const GpuHandovers& longest = *std::ranges::max_element(all, {}, &GpuHandovers::time_s);
  add_gpu_problem(
      result,
      fmt::format("the program's own profiler had CUPTI on {} for {}{}{}{}: CUDA calls and GPU "
                  "operations in that time are in no count",
                  ranks_text({ranks.begin(), ranks.end()}), all.size() > 1 ? "up to " : "",
                  seconds_text(longest.time_s),
                  longest.count > 1 ? fmt::format(" in {} stretches", longest.count) : "",
                  longest.to_the_end ? ", and did not give it back" : ""));
}

void explain_gpu_gaps(Result& result) {
  const GpuProfile& gpu = result.gpu;
  explain_missing_ends(result, gpu.unflushed_ranks, "it ended without exit handlers");
  explain_missing_ends(result, gpu.stuck_ranks, "the driver did not answer at exit");
  explain_handovers(result);
  GpuSums kernels;
  for (const GpuUse& use : gpu.devices) kernels.add(use.kernels);
  if (kernels.untimed > 0) {
    add_reason(gpu_source(result, "cuda"),
               fmt::format("{} of {} kernels were counted but not timed",
                           count_text(kernels.untimed), count_text(kernels.count)));
  }
}

}  // namespace

void conclude_gpu(Result& result, const Options& options) {
  GpuProfile& gpu = result.gpu;
  gpu.kernel_index.clear();
  std::ranges::stable_sort(gpu.kernels, std::greater(), [](const GpuKernel& kernel) {
    return std::pair(kernel.sums.time_s, kernel.sums.count);
  });
  blame_shared_gpus(result);
  conclude_kernel_lines(result);
  bound_by_idle_time(result);
  find_gpu_code(gpu, options.read_traces);
  find_slow_gpus(result);
  find_gpu_jit(result);
  find_gpu_local_memory(result);
  name_counter_owners(result);
  explain_gpu_gaps(result);
}

}  // namespace lagline::analysis
