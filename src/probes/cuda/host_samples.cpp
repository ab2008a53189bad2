#include "probes/cuda/host_samples.h"

#include "probes/cuda/bounded_table.h"
#include "recorder/standing.h"

namespace lagline::cuda {
namespace {

constexpr uint32_t kWatchedThreads = 32;
/// About 80 s.
constexpr uint64_t kSamplesKept = 8192;
/// The sampler may be overwriting the oldest.
constexpr uint64_t kSamplesReadable = kSamplesKept - 256;
constexpr uint32_t kIdlePlaces = 2048;

struct HostSample {
  Time time;
  uint16_t site;
  uint16_t region;
  bool in_call;
};

struct WatchedThread {
  std::atomic<const recorder::Thread*> thread;
  std::atomic<uint64_t> count;
  HostSample samples[kSamplesKept];

  HostSample& at(uint64_t position) { return samples[position % kSamplesKept]; }
};

WatchedThread* watched_threads;
BoundedTable<PackedKey, format::GpuIdleHost, kIdlePlaces> idle_places;

void add_idle_samples(uint32_t device, const HostSample& sample, uint64_t weight) {
  const PackedKey key{device | uint64_t{sample.site} << 8 | uint64_t{sample.region} << 24 |
                      uint64_t{sample.in_call} << 40};
  if (format::GpuIdleHost* place = idle_places.touch(key, kIdlePlaces - format::kMaxGpuDevices)) {
    *place = {device, sample.site, sample.in_call, sample.region, place->samples + weight};
  } else if (format::GpuIdleHost* elsewhere = idle_places.touch({device})) {
    *elsewhere = {.device = device, .samples = elsewhere->samples + weight};
  }
}

}  // namespace

bool reserve_host_samples() {
  watched_threads = reserve_array<WatchedThread>(kWatchedThreads);
  return watched_threads != nullptr && idle_places.reserve();
}

uint8_t watch_this_thread() {
  const recorder::Thread* thread = recorder::current_thread;
  if (thread->live == nullptr) return kUnwatchedThread;
  for (uint32_t i = 0; i < kWatchedThreads; ++i) {
    const recorder::Thread* holder = watched_threads[i].thread.load(std::memory_order_relaxed);
    if (holder == thread ||
        (holder == nullptr && watched_threads[i].thread.compare_exchange_strong(holder, thread))) {
      return i + 1;
    }
  }
  return kUnwatchedThread;
}

void sample_host_threads(Time now) {
  for (WatchedThread& watched : std::span(watched_threads, kWatchedThreads)) {
    const recorder::Thread* thread = watched.thread.load(std::memory_order_acquire);
    if (thread == nullptr) return;
    const format::LiveThread* live = __atomic_load_n(&thread->live, __ATOMIC_RELAXED);
    if (live == nullptr) continue;
    const recorder::Standing standing = recorder::standing_of(*live);
    const uint64_t place = __atomic_load_n(&thread->place, __ATOMIC_RELAXED);
    const uint64_t count = watched.count.load(std::memory_order_relaxed);
    watched.at(count) = {.time = now,
                         .site = static_cast<uint16_t>(standing.site),
                         .region = static_cast<uint16_t>(recorder::region_of(place)),
                         .in_call = standing.in_call};
    watched.count.store(count + 1, std::memory_order_release);
  }
}

void credit_idle_time(uint32_t device, uint8_t host_thread, Time begin, Time end) {
  if (host_thread == kUnwatchedThread) return;
  WatchedThread& watched = watched_threads[host_thread - 1];
  const uint64_t count = watched.count.load(std::memory_order_acquire);
  const uint64_t oldest = count - std::min(count, kSamplesReadable);
  uint64_t first = oldest;
  for (uint64_t high = count; first < high;) {
    const uint64_t middle = first + (high - first) / 2;
    if (watched.at(middle).time < begin) {
      first = middle + 1;
    } else {
      high = middle;
    }
  }
  if (first == count || watched.at(first).time >= end) return;
  // What is left of a very long gap's samples stands for all of it.
  const bool cut_short = first == oldest && oldest > 0;
  const uint64_t weight = cut_short ? (end - begin) / (end - watched.at(first).time) : 1;
  for (uint64_t i = first; i < count && watched.at(i).time < end; ++i) {
    add_idle_samples(device, watched.at(i), weight);
  }
}

void write_idle_hosts(uint32_t budget) {
  Batch batch(format::Stream::catalog);
  idle_places.take_changed(budget, [&](const format::GpuIdleHost& place) { batch.add(place); });
}

}  // namespace lagline::cuda
