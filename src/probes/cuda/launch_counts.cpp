#include "probes/cuda/launch_counts.h"

#include "format/hash.h"
#include "probes/cuda/ledger.h"

namespace lagline::cuda {
namespace {

constexpr size_t kLaunchCounts = 4096;
constexpr size_t kLaunchCountProbes = 8;

constinit LaunchCount launch_counts[kLaunchCounts] = {};
std::atomic<uint32_t> unloads;
std::atomic<bool> any_launch_count;

LaunchCount& launch_slot(uint64_t key, size_t probe) {
  return launch_counts[((key >> 32) + probe) % kLaunchCounts];
}

}  // namespace

uint64_t launch_key(const nvidia::ApiCallback& call, const nvidia::LaunchShape& shape,
                    uint32_t region) {
  const auto pair = [](uint64_t high, uint64_t low) { return high << 32 | low; };
  uint64_t key = format::mix(0, reinterpret_cast<uintptr_t>(call.symbol));
  for (const uint64_t part :
       {pair(shape.grid[0], shape.grid[1]), pair(shape.grid[2], shape.block[0]),
        pair(shape.block[1], shape.block[2]), pair(shape.dynamic_shared_bytes, region),
        pair(call.context_id, unloads.load(std::memory_order_relaxed))}) {
    key = format::mix(key, part);
  }
  return key | 1;
}

void forget_launch_keys() { ++unloads; }

LaunchCount* find_launch_count(uint64_t key) {
  for (size_t probe = 0; probe < kLaunchCountProbes; ++probe) {
    LaunchCount& count = launch_slot(key, probe);
    if (count.key.load(std::memory_order_relaxed) != key) continue;
    return count.gpu_class.load(std::memory_order_acquire) != 0 ? &count : nullptr;
  }
  return nullptr;
}

void add_launch_count(uint64_t key, uint32_t gpu_class, uint32_t region) {
  for (size_t probe = 0; probe < kLaunchCountProbes; ++probe) {
    LaunchCount& count = launch_slot(key, probe);
    uint64_t holder = 0;
    if (count.key.compare_exchange_strong(holder, key)) {
      any_launch_count = true;
      count.region = region;
      count.gpu_class.store(gpu_class, std::memory_order_release);
    }
    if (holder == 0 || holder == key) return;
  }
}

void settle_launch_counts() {
  if (!any_launch_count) return;
  for (LaunchCount& count : launch_counts) {
    if (count.pending == 0) continue;
    add_untimed(count.gpu_class, count.region, count.pending.exchange(0), 0);
  }
}

}  // namespace lagline::cuda
