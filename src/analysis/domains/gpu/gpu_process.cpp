#include "analysis/domains/gpu/gpu_process.h"

#include "analysis/base/statistics.h"
#include "analysis/domains/gpu/kernel_lines.h"
#include "analysis/domains/gpu/short_names.h"
#include "fatbin/names.h"

namespace lagline::analysis {
namespace {

using format::GpuWork;

constexpr double kGpuSecondsPerNs = 1e-9;
constexpr size_t kMostHostActivities = 20;
constexpr size_t kLaunchPathsInAll = 65536;

const format::Name& name_of_region(const format::Catalog& catalog, uint32_t region) {
  return catalog.names[catalog.regions[region].name];
}

/// The Kokkos kernel that a region lies in, or else the region itself: libraries that Kokkos calls
/// push ranges of their own.
const format::Name& launch_label(const format::Catalog& catalog, uint32_t region) {
  for (uint32_t outer = region; outer != 0; outer = catalog.regions[outer].parent) {
    if (name_of_region(catalog, outer).role == Role::kernel) return name_of_region(catalog, outer);
  }
  return name_of_region(catalog, region);
}

bool is_gpu_kernel(GpuWork work) {
  return work == GpuWork::kernel || work == GpuWork::communication;
}

auto totals_of_class(const GpuCatalog& gpu, uint32_t gpu_class) {
  return std::pair(gpu.totals.lower_bound({gpu_class, 0}),
                   gpu.totals.lower_bound({gpu_class + 1, 0}));
}

class GpuSummariser {
 public:
  GpuSummariser(const GpuCatalog& gpu, ProcessContext& process)
      : gpu_(gpu),
        process_(process),
        catalog_(process.catalog()),
        facts_(gpu_class_facts(gpu)),
        devices_(gpu.devices) {}

  GpuProcessProfile summarise() {
    for (const auto& [id, kind] : gpu_.classes) add_class(kind);
    for (auto& [number, use] : devices_) {
      use.device = static_cast<int>(number);
      add_streams(use);
      add_host_activities(use);
      profile_.devices.push_back(std::move(use));
    }
    for (auto& [name, call] : calls_) profile_.calls.push_back(std::move(call));
    profile_.launches = share_among_lines(
        gpu_, kernels_, std::clamp<size_t>(kLaunchPathsInAll / process_.process_count(), 16, 512));
    for (auto& [name, kernel] : kernels_) profile_.kernels.push_back(std::move(kernel));
    return std::move(profile_);
  }

 private:
  void add_class(const format::GpuClass& kind) {
    const format::Name& name = catalog_.names[kind.name];
    const auto [entry, is_new] = calls_.try_emplace(kind.name);
    Call& call = entry->second;
    if (is_new) {
      call = {.domain = kind.work == GpuWork::communication ? Domain::nccl : Domain::cuda,
              .role = Role::kernel,
              .name = fatbin::demangle(std::string(name.text))};
    }
    GpuKernel* kernel = is_gpu_kernel(kind.work) ? &kernels_[kind.name] : nullptr;
    GpuSums sums;
    for (auto [next, end] = totals_of_class(gpu_, kind.id); next != end; ++next) {
      const format::GpuTotal& total = next->second;
      const GpuSums part{total.count,
                         total.time * kGpuSecondsPerNs + total.untimed * facts_[kind.id].mean_s,
                         total.bytes, total.untimed};
      sums.add(part);
      const format::Name& label = launch_label(catalog_, total.region);
      if (kernel != nullptr && total.region != 0) kernel->labels[std::string(label.text)].add(part);
      if (label.domain == Domain::kokkos && label.role == Role::kernel) {
        profile_.kokkos_kernels[std::string(label.text)].add(part);
      }
    }
    call.count += sums.count;
    call.time_s += sums.time_s;
    call.bytes += sums.bytes;
    call.untimed += sums.untimed;
    GpuUse& use = devices_[kind.device];
    (kernel != nullptr            ? use.kernels
     : kind.work == GpuWork::copy ? use.copies
                                  : use.memsets)
        .add(sums);
    if (kernel != nullptr) add_geometry(*kernel, call.name, kind, sums);
  }

  void add_geometry(GpuKernel& kernel, const std::string& name, const format::GpuClass& kind,
                    const GpuSums& sums) {
    kernel.sums.add(sums);
    if (!kernel.name.empty() && std::tie(sums.time_s, sums.count) <=
                                    std::tie(kernel.heaviest.time_s, kernel.heaviest.count)) {
      return;
    }
    kernel.name = name;
    kernel.short_name = short_kernel_name(name);
    kernel.symbol = catalog_.names[kind.name].text;
    kernel.communication = kind.work == GpuWork::communication;
    kernel.heaviest = sums;
    kernel.sm = devices_[kind.device].sm;
    kernel.grid = {kind.grid.x, kind.grid.y, kind.grid.z};
    kernel.block = {kind.block.x, kind.block.y, kind.block.z};
    kernel.dynamic_shared_bytes = kind.dynamic_shared_bytes;
    kernel.launched_at = process_.where_of_site(kind.site);
    kernel.launched_through.clear();
    for (const format::Frame& frame : catalog_.sites[kind.site].path) {
      const std::string_view path = catalog_.modules[frame.module].path;
      if (!path.empty() && std::ranges::count(kernel.launched_through, path) == 0) {
        kernel.launched_through.emplace_back(path);
      }
    }
    if (kind.registers == 0) return;
    kernel.registers = kind.registers;
    kernel.static_shared_bytes = kind.static_shared_bytes;
    // CUPTI gives 0 for some kernels that do have a stack.
    if (kind.local_bytes > 0) kernel.local_bytes = kind.local_bytes;
  }

  void add_streams(GpuUse& use) const {
    for (const auto& [key, stream] : gpu_.streams) {
      if (static_cast<int>(stream.device) != use.device) continue;
      use.streams.push_back(
          {stream.stream, {stream.count, stream.time * kGpuSecondsPerNs, stream.bytes}});
    }
    std::ranges::stable_sort(use.streams, std::greater(),
                             [](const GpuStreamUse& stream) { return stream.sums.time_s; });
  }

  void add_host_activities(GpuUse& use) {
    std::map<std::tuple<std::string, std::string, std::string, std::string>, GpuHostActivity>
        places;
    double samples = 0;
    for (const auto& [key, idle] : gpu_.idle_hosts) {
      if (static_cast<int>(idle.device) != use.device) continue;
      Where where = process_.where_of_site(idle.site);
      where.label = name_of_region(catalog_, idle.region).text;
      if (!idle.in_call) std::swap(where.call, where.after);
      GpuHostActivity& activity = places[{where.call, where.after, where.function, where.label}];
      if (activity.samples == 0) activity.where = std::move(where);
      activity.samples += idle.samples;
      samples += idle.samples;
    }
    for (auto& [key, activity] : places) {
      activity.time_s = use.all_starved_s() * ratio(activity.samples, samples);
      use.host_while_starved.push_back(std::move(activity));
    }
    std::ranges::stable_sort(use.host_while_starved, std::greater(), &GpuHostActivity::samples);
    use.host_while_starved.resize(std::min(use.host_while_starved.size(), kMostHostActivities));
  }

  const GpuCatalog& gpu_;
  ProcessContext& process_;
  const format::Catalog& catalog_;
  std::vector<GpuClassFacts> facts_;
  std::map<uint32_t, GpuUse> devices_;
  /// By name id.
  std::map<uint32_t, Call> calls_;
  std::map<uint32_t, GpuKernel> kernels_;
  GpuProcessProfile profile_;
};

}  // namespace

std::vector<GpuClassFacts> gpu_class_facts(const GpuCatalog& gpu) {
  std::vector<GpuClassFacts> facts(gpu.classes.empty() ? 0 : gpu.classes.rbegin()->first + 1);
  for (const auto& [id, kind] : gpu.classes) {
    double time_s = 0;
    for (auto [next, end] = totals_of_class(gpu, id); next != end; ++next) {
      time_s += next->second.time * kGpuSecondsPerNs;
      facts[id].timed += next->second.count - next->second.untimed;
    }
    facts[id].work = kind.work;
    facts[id].mean_s = ratio(time_s, facts[id].timed);
  }
  return facts;
}

Where where_of_gpu_class(const GpuCatalog& gpu, uint32_t gpu_class, ProcessContext& process) {
  const auto kind = gpu.classes.find(gpu_class);
  if (kind == gpu.classes.end()) return {};
  const format::Catalog& catalog = process.catalog();
  format::GpuTotal most;
  for (auto [next, end] = totals_of_class(gpu, gpu_class); next != end; ++next) {
    if (next->second.time > most.time) most = next->second;
  }
  Where where = process.where_of_site(kind->second.site);
  const format::Name& label = launch_label(catalog, most.region);
  where.call.clear();
  where.label = label.role == Role::kernel
                    ? std::string(label.text)
                    : fatbin::demangle(std::string(catalog.names[kind->second.name].text));
  constexpr size_t kLongestLabel = 60;
  if (label.role != Role::kernel && where.label.size() > kLongestLabel)
    where.label = short_kernel_name(where.label);
  return where;
}

GpuProcessProfile summarise_gpu_process(const GpuCatalog& gpu, ProcessContext& process) {
  return GpuSummariser(gpu, process).summarise();
}

}  // namespace lagline::analysis
