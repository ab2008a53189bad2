#include "probes/cuda/ledger.h"

#include "probes/cuda/nccl_launches.h"

namespace lagline::cuda {
namespace {

using format::GpuWork;
using format::kMaxGpuClasses;

constexpr uint32_t kMaxTotals = 3 * kMaxGpuClasses;
constexpr uint32_t kMaxStreams = 512;
constexpr uint64_t kTimingsToPredict = 20;
constexpr int64_t kLongestPredictableNs = 100'000;

constexpr recorder::Name kOtherOperations{Domain::cuda, Role::kernel, "(other)"};

struct ClassKey {
  const recorder::Name* name;
  uint32_t device;
  GpuWork work;
  uint32_t size;
  format::GpuExtent grid;
  format::GpuExtent block;
  uint32_t dynamic_shared_bytes;

  uint32_t hash() const {
    return hash_of({reinterpret_cast<uintptr_t>(name), device | uint64_t{size} << 32,
                    grid.x | uint64_t{grid.y} << 32, grid.z | uint64_t{block.x} << 32,
                    block.y | uint64_t{dynamic_shared_bytes} << 32});
  }
  bool operator==(const ClassKey&) const = default;
};

struct ClassState {
  format::GpuClass record;
  uint64_t timings;
  Time longest_lately;
  float usual;
};

struct CachedName {
  const char* address;
  const recorder::Name* name;
};

Lock ledger_lock;
BoundedTable<ClassKey, ClassState, kMaxGpuClasses - 1> gpu_classes;
ClassState** classes_by_id;
BoundedTable<PackedKey, format::GpuTotal, kMaxTotals> gpu_totals;
BoundedTable<PackedKey, format::GpuStream, kMaxStreams> gpu_streams;
CachedName cached_names[1024];
Time longest_predictable;
format::Shared<uint32_t> predicted_times[kMaxGpuClasses];
std::atomic<uint32_t> used_devices;
std::atomic<uint32_t> classes_defined;

/// Symbols run to hundreds of bytes, and comparing is quicker than hashing. The address alone will
/// not do: it is used again once a module is unloaded.
const recorder::Name& name_of_operation(const char* text) {
  CachedName& cached =
      cached_names[hash_of({reinterpret_cast<uintptr_t>(text)}) % std::size(cached_names)];
  const std::string_view wanted = text;
  if (cached.address != text || cached.name->text != wanted) {
    const Domain domain = is_nccl_kernel(wanted) ? Domain::nccl : Domain::cuda;
    cached = {text, &recorder::intern(domain, Role::kernel, wanted)};
  }
  return *cached.name;
}

/// Falls back on coarser keys as the table fills, so that every operation has a class.
ClassState* find_class(ClassKey& key) {
  if (ClassState* exact = gpu_classes.touch(key, kMaxGpuClasses / 2)) return exact;
  key = {.name = key.name, .device = key.device, .work = key.work};
  constexpr uint32_t kKeptForOthers = 4 * format::kMaxGpuDevices + 1;
  if (ClassState* by_name = gpu_classes.touch(key, kMaxGpuClasses - kKeptForOthers)) return by_name;
  key.name = &kOtherOperations;
  return gpu_classes.touch(key);
}

void define_class(ClassState& state, const ClassKey& key, uint32_t site) {
  state.record = {.id = gpu_classes.size(),
                  .device = key.device,
                  .work = key.work,
                  .name = recorder::name_id(*key.name),
                  .size = key.size,
                  .grid = key.grid,
                  .block = key.block,
                  .dynamic_shared_bytes = key.dynamic_shared_bytes,
                  .site = site};
  classes_by_id[state.record.id] = &state;
  note_device_in_use(key.device);
  classes_defined = state.record.id;
}

format::GpuTotal& total_of(uint32_t gpu_class, uint32_t region) {
  format::GpuTotal* total =
      gpu_totals.touch({gpu_class | uint64_t{region} << 32}, kMaxTotals - kMaxGpuClasses);
  if (total == nullptr) {
    region = 0;
    total = gpu_totals.touch({gpu_class});
  }
  total->gpu_class = gpu_class;
  total->region = region;
  return *total;
}

format::GpuStream& stream_total_of(uint32_t device, uint32_t stream) {
  format::GpuStream* total =
      gpu_streams.touch({device | uint64_t{stream} << 32}, kMaxStreams - format::kMaxGpuDevices);
  if (total == nullptr) {
    stream = 0;
    total = gpu_streams.touch({device});
  }
  total->device = device;
  total->stream = stream;
  return *total;
}

}  // namespace

bool reserve_ledger() {
  longest_predictable = recorder::ticks_for_ns(kLongestPredictableNs);
  classes_by_id = reserve_array<ClassState*>(kMaxGpuClasses);
  return classes_by_id != nullptr && gpu_classes.reserve() && gpu_totals.reserve() &&
         gpu_streams.reserve();
}

ClassSummary classify(const Operation& operation, uint32_t site) {
  const Guard guard{ledger_lock};
  if (!guard || operation.device >= format::kMaxGpuDevices) return {};
  const recorder::Name& name =
      name_of_operation(operation.name != nullptr ? operation.name : "(unnamed)");
  ClassKey key{&name,
               operation.device,
               name.domain == Domain::nccl ? GpuWork::communication : operation.work,
               format::size_bucket(operation.bytes),
               operation.grid,
               operation.block,
               operation.dynamic_shared_bytes};
  ClassState& state = *find_class(key);
  const bool is_new = state.record.id == 0;
  if (is_new) define_class(state, key, site);
  if (is_new || (state.record.registers == 0 && operation.registers != 0)) {
    state.record.registers = operation.registers;
    state.record.static_shared_bytes = operation.static_shared_bytes;
    state.record.local_bytes = operation.local_bytes;
    recorder::emit(format::Stream::catalog, state.record);
  }
  return {state.record.id, state.record.name, key.work == GpuWork::communication};
}

void add_timed(const Operation& operation, uint32_t gpu_class, uint32_t region, uint32_t stream,
               Time duration) {
  const Guard guard{ledger_lock};
  if (!guard) return recorder::count_dropped(1);
  const auto add_to = [&](auto& sums) {
    ++sums.count;
    sums.time += duration;
    sums.bytes += operation.bytes;
  };
  add_to(total_of(gpu_class, region));
  add_to(stream_total_of(operation.device, stream));
  ClassState& state = *classes_by_id[gpu_class];
  ++state.timings;
  state.longest_lately = std::max(duration, state.longest_lately - state.longest_lately / 64);
  const bool predictable =
      state.timings >= kTimingsToPredict && state.longest_lately <= longest_predictable;
  state.usual += (duration - state.usual) / std::min(state.timings, kTimingsToPredict);
  predicted_times[gpu_class].set(predictable ? std::max(state.usual, 1.0F) : 0);
}

Time predicted_time(uint32_t gpu_class) { return predicted_times[gpu_class].get(); }

void add_untimed(uint32_t gpu_class, uint32_t region, uint64_t count, uint64_t bytes) {
  const Guard guard{ledger_lock};
  if (!guard || gpu_class == 0) return recorder::count_dropped(count);
  format::GpuTotal& total = total_of(gpu_class, region);
  total.count += count;
  total.untimed += count;
  total.bytes += bytes;
}

void write_totals(uint32_t budget) {
  // Declared first, so that the last records are sent once the lock is free again.
  Batch batch(format::Stream::catalog);
  if (const Guard guard{ledger_lock}) {
    const auto write = [&](const auto& record) { batch.add(record); };
    gpu_totals.take_changed(budget, write);
    gpu_streams.take_changed(budget / 4, write);
  }
}

void note_device_in_use(uint32_t device) {
  if (device < format::kMaxGpuDevices) used_devices |= 1U << device;
}

uint32_t devices_in_use() { return used_devices; }
uint32_t class_count() { return classes_defined; }

}  // namespace lagline::cuda
