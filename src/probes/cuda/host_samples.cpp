#include "probes/cuda/host_samples.h"

#include "format/hash.h"

namespace lagline::cuda {
namespace {

constexpr uint32_t kWatchedThreads = 32;
constexpr int64_t kMeanSampleGapNs = 10'000'000;
/// About 80 s.
constexpr uint64_t kSamplesKept = 8192;
/// The thread may be overwriting the oldest.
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
  /// Only for the thread itself.
  Time next_sample;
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

/// Returns when the next sample is due.
Time take_due_samples(const recorder::Thread& thread) {
  WatchedThread& watched =
      *std::find_if(watched_threads, watched_threads + kWatchedThreads,
                    [&](const WatchedThread& each) { return each.thread == &thread; });
  const Time mean_gap = recorder::ticks_for_ns(kMeanSampleGapNs);
  Time& due = watched.next_sample;
  // More would only overwrite each other.
  due = std::max<Time>(due, thread.begin - kSamplesKept * mean_gap);
  uint64_t count = watched.count.load(std::memory_order_relaxed);
  while (due <= thread.begin) {
    watched.at(count) = {.time = due,
                         .site = static_cast<uint16_t>(thread.live->last_site.get()),
                         .region = static_cast<uint16_t>(recorder::region_of(thread.place)),
                         .in_call = due < thread.last_end};
    watched.count.store(++count, std::memory_order_release);
    // Uneven, so that the samples do not fall into step with the program's loop.
    due += mean_gap / 2 + static_cast<Time>(format::mix(count, due) >> 20) % mean_gap;
  }
  return due;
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
    if (holder == thread) return i + 1;
    if (holder == nullptr && watched_threads[i].thread.compare_exchange_strong(holder, thread)) {
      watched_threads[i].next_sample = recorder::ticks();
      recorder::set_alarm(take_due_samples);
      return i + 1;
    }
  }
  return kUnwatchedThread;
}

void credit_idle_time(uint32_t device, uint8_t host_thread, Time begin, Time end, float share) {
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
    const bool is_drawn = format::mix(i, watched.at(i).time) >> 48 < share * (1 << 16);
    if (is_drawn) add_idle_samples(device, watched.at(i), weight);
  }
}

void write_idle_hosts(uint32_t budget) {
  Batch batch(format::Stream::catalog);
  idle_places.take_changed(budget, [&](const format::GpuIdleHost& place) { batch.add(place); });
}

}  // namespace lagline::cuda
