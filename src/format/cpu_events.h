// Which event of a CPU counts what. The kernel's generic events mean different things on different
// CPUs: `cache-misses` is of the third level on Intel's, the second on AMD's and the first on
// Arm's.
#pragma once

#include <optional>
#include <span>

#include "format/counter_settings.h"

namespace lagline::format {

/// One bit each. A kind covers the cores whose events have the same numbers.
enum CpuKind : uint32_t {
  kUnknownCpu = 0,
  kHaswell = 1 << 0,
  kSkylake = 1 << 1,
  kIceLake = 1 << 2,
  kSapphireRapids = 1 << 3,
  kZen1 = 1 << 4,
  kZen2 = 1 << 5,
  kZen3 = 1 << 6,
  kZen4 = 1 << 7,
  kZen5 = 1 << 8,
  /// Arm's N1.
  kNeoverse = 1 << 9,
  /// V1 to V3, N2 and N3, which count stalls on memory.
  kLaterNeoverse = 1 << 10,
  kA64fx = 1 << 11,
};

/// `cpuinfo` is the start of /proc/cpuinfo.
std::string_view field_of(std::string_view cpuinfo, std::string_view key);
CpuKind cpu_kind(std::string_view cpuinfo);
CpuKind own_cpu_kind();

/// What the witness for the cause `memory` counts.
inline constexpr std::string_view kLoadsFromMemory = "cache misses";
inline constexpr std::string_view kStallsOnMemory = "stalls";

struct CpuEvent {
  /// One of those two, or a preset of PAPI's.
  std::string_view meaning;
  uint32_t kinds;
  /// Of a raw event.
  uint64_t config;
  /// As libpfm4 names it.
  const char* name;
};

std::span<const CpuEvent> cpu_events();
std::optional<CounterEvent> cpu_event_for(std::string_view meaning, CpuKind kind);

/// Of the witness's four events, replaces the generic misses and stalls by this kind's own.
void fit_witness_events(std::span<CounterEvent, 4> events, CpuKind kind);

}  // namespace lagline::format
