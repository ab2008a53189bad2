#include "analysis/domains/gpu/gpu_extension.h"

#include <fmt/format.h>

#include "analysis/base/statistics.h"
#include "analysis/domains/gpu/gpu_process.h"
#include "analysis/domains/gpu/kernel_lines.h"
#include "format/hash.h"

namespace lagline::analysis {
namespace {

void add_gpu_rank(std::vector<int>& ranks, int rank) {
  const auto place = std::ranges::lower_bound(ranks, rank);
  if (place == ranks.end() || *place != rank) ranks.insert(place, rank);
}

void merge_gpu_kernel(GpuKernel kernel, int rank, GpuProfile& profile) {
  const auto [index, is_new] =
      profile.kernel_index.try_emplace(kernel.symbol, profile.kernels.size());
  if (is_new) profile.kernels.emplace_back();
  GpuKernel& merged = profile.kernels[index->second];
  if (is_new || kernel.heaviest.time_s > merged.heaviest.time_s) {
    std::swap(merged, kernel);
    merged.ranks = std::move(kernel.ranks);
  }
  merged.sums.add(kernel.sums);
  merge_lines(kernel.lines, merged.lines);
  for (const auto& [label, sums] : kernel.labels) merged.labels[label].add(sums);
  add_gpu_rank(merged.ranks, rank);
}

uint64_t key_of_gpu_class(const format::GpuClass& kind, const format::Catalog& catalog) {
  uint64_t key = format::hash_text(catalog.names[kind.name].text, kind.dynamic_shared_bytes);
  for (const format::GpuExtent& extent : {kind.grid, kind.block}) {
    for (const uint32_t size : {extent.x, extent.y, extent.z}) key = format::mix(key, size);
  }
  return key;
}

void add_witness_shares(const GpuTimeline& timeline, GpuUse& use) {
  const auto readings =
      timeline.readings(timeline.intervals().front().begin_s, timeline.intervals().back().end_s);
  for (const GpuReading& reading : readings) {
    use.throttled_share += reading.throttle != 0 ? 1.0 / readings.size() : 0;
    use.shared_share += reading.neighbours > 0 ? 1.0 / readings.size() : 0;
  }
}

class GpuExtension : public Extension {
 public:
  void read_catalog(const format::RawRecord& record) override { catalog_.add(record); }

  void read_timeline(const format::RawRecord& record, ProcessContext& process) override {
    if (const auto row = record.as<format::GpuSliceRow>()) {
      if (current_ == nullptr) return;
      current_->add_row({row->gpu_class, static_cast<float>(row->count), row->time * 1e-9F,
                         row->queued * 1e-9F, static_cast<float>(row->bytes)});
    } else if (const auto slice = record.as<format::GpuSlice>()) {
      add_slice(*slice, process);
    } else if (const auto witness = record.as<format::GpuWitness>()) {
      add_witness(*witness, process);
    } else if (const auto idle = record.as<format::GpuIdle>();
               idle && idle->device < format::kMaxGpuDevices) {
      idleness_[idle->device].add(*idle, process.seconds(idle->begin));
    }
  }

  std::vector<Lane> finish(ProcessContext& process) override {
    std::vector<Lane> lanes;
    const std::vector<GpuClassFacts> facts = gpu_class_facts(catalog_);
    std::map<uint32_t, uint64_t> places;
    const auto place_of = [&](uint32_t gpu_class) {
      const auto [place, is_new] = places.try_emplace(gpu_class);
      if (is_new) place->second = process.place(where_of_gpu_class(catalog_, gpu_class, process));
      return place->second;
    };
    for (const auto& [device, timeline] : timelines_) {
      if (timeline.intervals().empty()) continue;
      lanes.push_back(process.make_lane(Lane::Kind::gpu, fmt::format("GPU {}", device)));
      GpuUse& use = catalog_.devices[device];
      lanes.back().uuid = use.uuid;
      for (const auto& [id, quiet_s] : fill_gpu_lane(timeline, facts, place_of, lanes.back())) {
        if (!catalog_.classes.contains(id)) continue;
        use.paces.push_back({key_of_gpu_class(catalog_.classes.at(id), process.catalog()),
                             static_cast<float>(facts[id].timed), static_cast<float>(quiet_s)});
      }
      add_witness_shares(timeline, use);
    }
    note_idleness(process);
    profile_ = summarise_gpu_process(catalog_, process);
    if (catalog_.process) last_handover_s_ = process.seconds(catalog_.process->last_handover);
    catalog_ = {.counted_devices = std::move(catalog_.counted_devices),
                .files = std::move(catalog_.files),
                .process = catalog_.process};
    timelines_.clear();
    return lanes;
  }

  void carry(Parcel& parcel) override {
    parcel(profile_, catalog_.counted_devices, catalog_.files, catalog_.process, last_handover_s_);
  }

  void publish(const Rank& rank, Result& result) override {
    GpuProfile& gpu = result.gpu;
    give_kokkos_device_times(rank, result);
    const std::optional<double> handed_over_s = publish_handovers(rank, gpu);
    for (Call& call : profile_.calls) {
      call.rank = rank.rank;
      if (call.count > 0) result.calls.push_back(std::move(call));
    }
    for (GpuUse& use : profile_.devices) {
      use.rank = rank.rank;
      use.step = rank.step;
      use.handed_over_s = handed_over_s;
      if (catalog_.counted_devices.contains(use.device)) use.counters_rank = rank.rank;
      gpu.devices.push_back(std::move(use));
    }
    for (GpuKernel& kernel : profile_.kernels) {
      if (kernel.sums.count > 0) merge_gpu_kernel(std::move(kernel), rank.rank, gpu);
    }
    if (!profile_.launches.empty())
      gpu.launches.push_back({rank.rank, rank.step, std::move(profile_.launches)});
    gpu.files.merge(catalog_.files);
    if (const auto& whole = catalog_.process) {
      gpu.jit_forced |= whole->jit_forced;
      if (whole->jit_compilations > 0) {
        gpu.compilations.push_back({rank.rank, whole->jit_compilations, whole->jit_time * 1e-9});
      }
      if (!whole->flushed && !rank.running) {
        (whole->stuck ? gpu.stuck_ranks : gpu.unflushed_ranks).push_back(rank.rank);
      }
    }
    profile_ = {};
  }

 private:
  /// Of several GPUs, the host is held to the busiest.
  void note_idleness(ProcessContext& process) {
    std::map<uint32_t, double> busy_s;
    std::erase_if(idleness_, [](const auto& each) { return each.second.empty(); });
    for (auto& [device, idleness] : idleness_) {
      idleness.fill_in_unseen();
      GpuUse& use = catalog_.devices[device];
      busy_s[device] = use.busy_s;
      if (const auto& loop = process.loop())
        use.starved_in_steps_s = idleness.by_window_s(loop->start_s, loop->end_s, 1).front();
    }
    if (!busy_s.empty()) process.gpu_idleness() = std::move(idleness_[heaviest(busy_s)]);
    idleness_.clear();
  }

  std::optional<double> publish_handovers(const Rank& rank, GpuProfile& gpu) const {
    const std::optional<format::GpuProcess>& whole = catalog_.process;
    if (!whole || whole->handovers == 0) return std::nullopt;
    const double open_s =
        whole->handed_over ? std::max(0.0, rank.start_s + rank.wall_s - last_handover_s_) : 0;
    gpu.handovers.push_back(
        {rank.rank, whole->handovers, whole->handed_over_time * 1e-9 + open_s, whole->handed_over});
    return gpu.handovers.back().time_s;
  }

  void add_slice(const format::GpuSlice& slice, const ProcessContext& process) {
    current_ = nullptr;
    if (slice.device >= format::kMaxGpuDevices || slice.end < slice.begin) return;
    const GpuInterval interval{
        process.seconds(slice.begin), process.seconds(slice.end), slice.busy * 1e-9,
        slice.queued * 1e-9,          slice.starved * 1e-9,       slice.unseen * 1e-9,
        slice.communication * 1e-9};
    current_ = &timelines_[slice.device];
    current_->add_slice(interval);
    GpuUse& use = catalog_.devices[slice.device];
    use.span_s += interval.busy_s + interval.queued_s + interval.starved_s + interval.unseen_s;
    use.busy_s += interval.busy_s;
    use.queued_s += interval.queued_s;
    use.starved_s += interval.starved_s;
    use.unseen_s += interval.unseen_s;
    use.stalled_s += std::clamp(slice.stalled * 1e-9, 0.0, std::max(interval.starved_s, 0.0));
    use.skipped_s += std::clamp(slice.skipped * 1e-9, 0.0, std::max(interval.unseen_s, 0.0));
    use.communication_s += interval.communication_s;
  }

  void add_witness(const format::GpuWitness& witness, const ProcessContext& process) {
    if (witness.device >= format::kMaxGpuDevices) return;
    timelines_[witness.device].add_reading(
        {process.seconds(witness.time), witness.clock_mhz, witness.throttle, witness.neighbours,
         witness.neighbour_percent, witness.neighbour_pid, std::string(witness.neighbour)});
    std::optional<uint64_t>& peak = catalog_.devices[witness.device].peak_memory_bytes;
    if (witness.used_bytes > peak.value_or(0)) peak = witness.used_bytes;
  }

  /// On the host such a kernel takes only as long as its launch.
  void give_kokkos_device_times(const Rank& rank, Result& result) {
    // NOLINTNEXTLINE(modernize-loop-convert): it would need std::views.
    for (auto call = result.calls.rbegin(); call != result.calls.rend(); ++call) {
      if (call->rank != rank.rank) return;
      if (call->domain != Domain::kokkos || call->role != Role::kernel) continue;
      const auto found = profile_.kokkos_kernels.extract(call->name);
      if (found.empty()) continue;
      const GpuSums& sums = found.mapped();
      call->time_s = sums.time_s;
      call->untimed =
          sums.untimed == sums.count ? call->count : std::min(sums.untimed, call->count);
    }
  }

  GpuCatalog catalog_;
  std::map<uint32_t, GpuTimeline> timelines_;
  std::map<uint32_t, GpuIdleness> idleness_;
  /// The one whose slice was read last.
  GpuTimeline* current_ = nullptr;
  GpuProcessProfile profile_;
  double last_handover_s_ = 0;
};

}  // namespace

std::unique_ptr<Extension> make_gpu_extension() { return std::make_unique<GpuExtension>(); }

}  // namespace lagline::analysis
