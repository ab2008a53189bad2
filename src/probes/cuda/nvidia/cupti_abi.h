// The few facts of CUPTI's tracing interface that the probe relies on. Stating them here lets one
// build serve CUDA 12 and 13 with no toolkit at hand; tests/cuda/abi_check.cpp holds them against
// NVIDIA's headers. Records grow at their end from version to version, so each is only a prefix.
#pragma once

#include <cstddef>
#include <cstdint>

namespace lagline::nvidia {

/// A CUresult, cudaError_t, CUptiResult or nvmlReturn_t. 0 is success in each.
using Status = int;
using Context = struct OpaqueContext*;
using StreamHandle = struct OpaqueStream*;

inline constexpr Status kCudaNoDevice = 100;
inline constexpr Status kCudaNotReady = 600;
inline constexpr Status kCuptiNotInitialized = 15;
inline constexpr Status kCuptiHardwareBusy = 26;
inline constexpr Status kCuptiInsufficientPrivileges = 35;
inline constexpr Status kCuptiMultipleSubscribers = 39;
inline constexpr Status kCuptiVirtualPrivileges = 40;

enum DeviceAttribute : int { kMultiprocessors = 16, kCapabilityMajor = 75, kCapabilityMinor = 76 };
inline constexpr uintptr_t kPerThreadStream = 2;

// ---- Callbacks ----

enum CallbackDomain : uint32_t { kDriverApi = 1, kRuntimeApi = 2, kResources = 3 };
/// Generous: each version of CUPTI has fewer.
inline constexpr uint32_t kCallbackDomains = 12;
inline constexpr uint32_t kCallbackIds = 2048;
inline constexpr uint32_t kContextDestroyStarting = 2;

struct ApiCallback {
  uint32_t is_exit;
  const char* function;
  const void* parameters;
  const Status* result;
  const char* symbol;
  Context context;
  uint32_t context_id;
  uint64_t* scratch;
  uint32_t correlation;
};

struct ResourceCallback {
  Context context;
};

/// In cuLaunchKernel's parameters after the function, and at the start of a CUlaunchConfig.
struct LaunchShape {
  uint32_t grid[3];
  uint32_t block[3];
  uint32_t dynamic_shared_bytes;
  StreamHandle stream;
};

// ---- Activity records ----

enum ActivityKind : uint32_t {
  kCopyActivity = 1,
  kMemsetActivity = 2,
  kDriverActivity = 4,
  kRuntimeActivity = 5,
  kKernelActivity = 10,
  kPeerCopyActivity = 22,
  kJitActivity = 52,
};

inline constexpr uint32_t kPerThreadBuffersAttribute = 9;
inline constexpr uint32_t kForcedFlush = 1;

struct KernelActivity {
  ActivityKind kind;
  uint16_t cache_settings;
  uint16_t registers;
  uint32_t partitioned_cache[2];
  uint64_t start;
  uint64_t end;
  uint64_t completed;
  uint32_t device;
  uint32_t context;
  uint32_t stream;
  uint32_t grid[3];
  uint32_t block[3];
  uint32_t static_shared_bytes;
  uint32_t dynamic_shared_bytes;
  uint32_t local_bytes_per_thread;
  uint32_t local_bytes;
  uint32_t correlation;
  int64_t grid_id;
  const char* name;
};

inline constexpr uint8_t kPageableMemory = 1;

/// A copy or a memset, for which `direction` and the kinds of memory mean nothing.
struct TransferActivity {
  ActivityKind kind;
  uint8_t direction;
  uint8_t source_memory;
  uint8_t target_memory;
  uint8_t flags;
  uint64_t bytes;
  uint64_t start;
  uint64_t end;
  uint32_t device;
  uint32_t context;
  uint32_t stream;
  /// A copy between devices has other fields here, and `peer_correlation` instead.
  uint32_t correlation;
  uint32_t other_fields[3];
  uint32_t peer_correlation;
};

enum JitOperation : uint32_t { kJitCacheLoad = 1, kJitCompile = 3 };

struct JitActivity {
  ActivityKind kind;
  uint32_t entry_type;
  JitOperation operation;
  uint32_t device;
  uint64_t start;
  uint64_t end;
};

}  // namespace lagline::nvidia
