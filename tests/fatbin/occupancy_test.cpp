#include "fatbin/occupancy.h"

#include <gtest/gtest.h>

#if __has_include(<cuda_occupancy.h>)
#include <cuda_occupancy.h>
#endif

namespace lagline::fatbin {
namespace {

TEST(Occupancy, NamesWhatLimitsAnH100) {
  const auto on_h100 = [](Launch launch) {
    const Occupancy occupancy = theoretical_occupancy(launch, 90).value();
    return std::pair(occupancy.fraction(), occupancy.limit);
  };
  EXPECT_EQ(on_h100({256, 32, 0}), std::pair(1.0, Limit::kWarps));
  EXPECT_EQ(on_h100({256, 128, 0}), std::pair(0.25, Limit::kRegisters));
  EXPECT_EQ(on_h100({256, 32, 100 << 10}), std::pair(0.25, Limit::kSharedMemory));
  EXPECT_EQ(on_h100({32, 32, 0}), std::pair(0.5, Limit::kBlocks));
  EXPECT_EQ(on_h100({128, 32, 0, 16}), std::pair(0.25, Limit::kBarriers));
  EXPECT_EQ(on_h100({1024, 65, 0}), std::pair(0.0, Limit::kRegisters));
}

TEST(Occupancy, IsUnknownForAnUnknownGpuOrAnEmptyBlock) {
  EXPECT_FALSE(theoretical_occupancy({256, 32, 0}, 990));
  EXPECT_FALSE(theoretical_occupancy({0, 32, 0}, 90));
}

#if __has_include(<cuda_occupancy.h>)

struct Gpu {
  int sm, threads, shared_kib;
};

/// As cudaGetDeviceProperties describes it.
cudaOccDeviceProp properties_of(Gpu gpu) {
  cudaOccDeviceProp device;
  device.computeMajor = gpu.sm / 10;
  device.computeMinor = gpu.sm % 10;
  device.maxThreadsPerBlock = 1024;
  device.maxThreadsPerMultiprocessor = gpu.threads;
  device.regsPerBlock = gpu.sm == 53 || gpu.sm == 62 ? 32768 : 65536;
  device.regsPerMultiprocessor = 65536;
  device.warpSize = 32;
  device.numSms = 1;
  device.sharedMemPerBlock = 48 << 10;
  device.sharedMemPerMultiprocessor = gpu.shared_kib << 10;
  device.reservedSharedMemPerBlock = gpu.sm >= 80 ? 1024 : 0;
  device.sharedMemPerBlockOptin = (gpu.shared_kib << 10) - device.reservedSharedMemPerBlock;
  return device;
}

/// -1 for a GPU that is newer than the toolkit.
int toolkit_blocks(const cudaOccDeviceProp& device, const Launch& launch) {
  cudaOccFuncAttributes function;
  function.maxThreadsPerBlock = 1024;
  function.numRegs = launch.registers_per_thread;
  function.numBlockBarriers = launch.barriers;
  function.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN;
  function.maxDynamicSharedSizeBytes = launch.shared_bytes;
  const cudaOccDeviceState state;
  cudaOccResult result;
  const cudaOccError status = cudaOccMaxActiveBlocksPerMultiprocessor(
      &result, &device, &function, &state, launch.threads_per_block, launch.shared_bytes);
  EXPECT_NE(status, CUDA_OCC_ERROR_INVALID_INPUT);
  return status == CUDA_OCC_SUCCESS ? result.activeBlocksPerMultiprocessor : -1;
}

std::vector<Launch> many_launches() {
  std::vector<Launch> launches;
  for (const uint32_t threads : {1, 32, 33, 96, 128, 160, 256, 288, 512, 640, 1000, 1024, 1025}) {
    for (uint32_t registers = 0; registers <= 257; ++registers) {
      launches.push_back({threads, registers, 0});
    }
    for (uint64_t shared = 0; shared <= 230 << 10; shared += 509) {
      launches.push_back({threads, 24, shared});
    }
    for (uint32_t barriers = 0; barriers <= 16; ++barriers) {
      launches.push_back({threads, 24, 0, barriers});
    }
  }
  return launches;
}

TEST(Occupancy, AgreesWithTheToolkit) {
  const Gpu gpus[] = {{50, 2048, 64},   {52, 2048, 96},   {53, 2048, 64},   {60, 2048, 64},
                      {61, 2048, 96},   {62, 2048, 64},   {70, 2048, 96},   {72, 2048, 96},
                      {75, 1024, 64},   {80, 2048, 164},  {86, 1536, 100},  {87, 1536, 164},
                      {89, 1536, 100},  {90, 2048, 228},  {100, 2048, 228}, {101, 1536, 228},
                      {103, 2048, 228}, {110, 1536, 228}, {120, 1536, 100}, {121, 1536, 100}};
  const std::vector<Launch> launches = many_launches();
  size_t compared = 0;
  for (const Gpu gpu : gpus) {
    for (const Launch& launch : launches) {
      const int expected = toolkit_blocks(properties_of(gpu), launch);
      if (expected < 0) continue;
      ++compared;
      ASSERT_EQ(theoretical_occupancy(launch, gpu.sm).value().blocks, expected)
          << "sm_" << gpu.sm << ": " << launch.threads_per_block << " threads, "
          << launch.registers_per_thread << " registers, " << launch.shared_bytes << " bytes, "
          << launch.barriers << " barriers";
    }
  }
  EXPECT_GE(compared, 14 * launches.size());
}

#else

TEST(Occupancy, AgreesWithTheToolkit) { GTEST_SKIP() << "needs the toolkit's cuda_occupancy.h"; }

#endif

}  // namespace
}  // namespace lagline::fatbin
