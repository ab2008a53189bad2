#include "fatbin/occupancy.h"

#include <algorithm>
#include <array>
#include <limits>

namespace lagline::fatbin {
namespace {

struct Multiprocessor {
  unsigned sm;
  uint32_t max_warps;
  uint32_t max_blocks;
  uint32_t shared_kib;
  /// 0 where barriers never limit.
  uint32_t barriers;
};

constexpr Multiprocessor kMultiprocessors[] = {
    {50, 64, 32, 64, 0},    {52, 64, 32, 96, 0},    {53, 64, 32, 64, 0},    {60, 64, 32, 64, 0},
    {61, 64, 32, 96, 0},    {62, 64, 32, 64, 0},    {70, 64, 32, 96, 0},    {72, 64, 32, 96, 0},
    {75, 32, 16, 64, 0},    {80, 64, 32, 164, 0},   {86, 48, 16, 100, 0},   {87, 48, 16, 164, 0},
    {89, 48, 24, 100, 0},   {90, 64, 32, 228, 64},  {100, 64, 32, 228, 64}, {101, 48, 24, 228, 24},
    {103, 64, 32, 228, 64}, {110, 48, 24, 228, 24}, {120, 48, 24, 100, 24}, {121, 48, 24, 100, 24},
};

constexpr uint64_t kWarpSize = 32;
constexpr uint64_t kMaxThreadsPerBlock = 1024;
constexpr uint64_t kRegisterFile = 65536;
constexpr uint64_t kUnlimited = std::numeric_limits<uint64_t>::max();

uint64_t round_up(uint64_t value, uint64_t step) { return (value + step - 1) / step * step; }

/// A warp takes its registers in steps of 256, all from one scheduler's part of the file.
uint64_t blocks_by_registers(uint64_t per_thread, uint64_t warps, unsigned sm) {
  if (per_thread == 0) return kUnlimited;
  const uint64_t per_warp = round_up(per_thread * kWarpSize, 256);
  const uint64_t max_per_block = sm == 53 || sm == 62 ? kRegisterFile / 2 : kRegisterFile;
  if (per_thread > (sm < 70 ? 255 : 256) || per_warp * round_up(warps, 4) > max_per_block) return 0;
  const uint64_t schedulers = sm == 60 ? 2 : 4;
  return kRegisterFile / schedulers / per_warp * schedulers / warps;
}

uint64_t blocks_by_shared_memory(uint64_t bytes, const Multiprocessor& gpu) {
  const uint64_t capacity = uint64_t{gpu.shared_kib} * 1024;
  if (bytes > (gpu.sm < 70 ? 48 * 1024 : capacity)) return 0;
  const uint64_t per_block = gpu.sm < 80 ? round_up(bytes, 256) : round_up(bytes + 1024, 128);
  return per_block == 0 ? kUnlimited : capacity / per_block;
}

}  // namespace

std::optional<Occupancy> theoretical_occupancy(const Launch& launch, unsigned sm) {
  const Multiprocessor* gpu = std::find_if(std::begin(kMultiprocessors), std::end(kMultiprocessors),
                                           [&](const Multiprocessor& row) { return row.sm == sm; });
  if (gpu == std::end(kMultiprocessors) || launch.threads_per_block == 0) return std::nullopt;

  const uint64_t warps = round_up(launch.threads_per_block, kWarpSize) / kWarpSize;
  const std::array<uint64_t, 5> blocks_by_limit = {
      launch.threads_per_block > kMaxThreadsPerBlock ? 0 : gpu->max_warps / warps,
      blocks_by_registers(launch.registers_per_thread, warps, sm),
      blocks_by_shared_memory(launch.shared_bytes, *gpu),
      gpu->max_blocks,
      gpu->barriers == 0 || launch.barriers == 0 ? kUnlimited : gpu->barriers / launch.barriers,
  };
  const auto* tightest = std::min_element(blocks_by_limit.begin(), blocks_by_limit.end());
  return Occupancy{static_cast<uint32_t>(*tightest), static_cast<uint32_t>(*tightest * warps),
                   gpu->max_warps, static_cast<Limit>(tightest - blocks_by_limit.begin())};
}

std::string_view to_string(Limit limit) {
  constexpr std::string_view kNames[] = {"warps", "registers", "shared memory", "blocks",
                                         "barriers"};
  return kNames[static_cast<int>(limit)];
}

}  // namespace lagline::fatbin
