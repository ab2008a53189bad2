#include "format/cpu_events.h"

#include <linux/perf_event.h>

#include <algorithm>

namespace lagline::format {
namespace {

constexpr uint32_t kFromSkylake = kSkylake | kIceLake | kSapphireRapids;
constexpr uint32_t kIntel = kHaswell | kFromSkylake;
constexpr uint32_t kFromZen3 = kZen3 | kZen4 | kZen5;
constexpr uint32_t kZen = kZen1 | kZen2 | kFromZen3;
constexpr uint32_t kAnyNeoverse = kNeoverse | kLaterNeoverse;
constexpr uint32_t kArm = kAnyNeoverse | kA64fx;

/// A preset has a row only where one event counts what it means. Where PAPI has it, it is PAPI's.
constexpr CpuEvent kCpuEvents[] = {
    {kStallsOnMemory, kHaswell, 0x060006a3, "CYCLE_ACTIVITY:STALLS_LDM_PENDING"},
    {kStallsOnMemory, kSkylake | kIceLake, 0x140014a3, "CYCLE_ACTIVITY:STALLS_MEM_ANY"},
    {kStallsOnMemory, kSapphireRapids, 0x050021a6, "EXE_ACTIVITY:BOUND_ON_LOADS"},
    // Earlier Zens count only stalls for want of one resource or another.
    {kStallsOnMemory, kZen4 | kZen5, 0xa2d6, "CYCLES_NO_RETIRE:NOT_COMPLETE_MISSING_LOAD"},
    {kStallsOnMemory, kLaterNeoverse, 0x4005, "STALL_BACKEND_MEM"},
    {kStallsOnMemory, kNeoverse, 0x24, "STALL_BACKEND"},
    {kStallsOnMemory, kA64fx, 0x184, "LD_COMP_WAIT"},
    {kLoadsFromMemory, kIntel, 0x412e, "LONGEST_LAT_CACHE:MISS"},
    {kLoadsFromMemory, kZen1, 0x0864, "CORE_TO_L2_CACHEABLE_REQUEST_ACCESS_STATUS:LS_RD_BLK_C"},
    {kLoadsFromMemory, kZen2, 0x4843,
     "DATA_CACHE_REFILLS_FROM_SYSTEM:LS_MABRESP_LCL_DRAM:LS_MABRESP_RMT_DRAM"},
    {kLoadsFromMemory, kZen3, 0x4843, "DEMAND_DATA_CACHE_FILLS_FROM_SYSTEM:MEM_IO_LCL:MEM_IO_RMT"},
    {kLoadsFromMemory, kZen4 | kZen5, 0x4843,
     "DEMAND_DATA_CACHE_FILLS_FROM_SYSTEM:DRAM_IO_NEAR:DRAM_IO_FAR"},
    // What lies beyond the second level is no part of these cores.
    {kLoadsFromMemory, kArm, 0x17, "L2D_CACHE_REFILL"},

    {"PAPI_BR_INS", kAnyNeoverse, 0x21, "BR_RETIRED"},
    {"PAPI_BR_INS", kA64fx, 0x12, "BR_PRED"},
    {"PAPI_BR_MSP", kHaswell | kSkylake, 0x01c5, "BR_MISP_RETIRED:CONDITIONAL"},
    {"PAPI_BR_MSP", kIceLake | kSapphireRapids, 0x11c5, "BR_MISP_RETIRED:COND"},
    {"PAPI_BR_MSP", kZen, 0xc3, "RETIRED_BRANCH_INSTRUCTIONS_MISPREDICTED"},
    {"PAPI_BR_MSP", kLaterNeoverse, 0x22, "BR_MIS_PRED_RETIRED"},
    {"PAPI_BR_MSP", kNeoverse | kA64fx, 0x10, "BR_MIS_PRED"},
    {"PAPI_TLB_IM", kHaswell | kSkylake, 0x0185, "ITLB_MISSES:MISS_CAUSES_A_WALK"},
    {"PAPI_TLB_IM", kA64fx, 0x2e, "L2I_TLB_REFILL"},
    {"PAPI_LD_INS", kHaswell, 0x81d0, "MEM_UOPS_RETIRED:ALL_LOADS"},
    {"PAPI_LD_INS", kFromSkylake, 0x81d0, "MEM_INST_RETIRED:ALL_LOADS"},
    {"PAPI_LD_INS", kArm, 0x70, "LD_SPEC"},
    {"PAPI_SR_INS", kHaswell, 0x82d0, "MEM_UOPS_RETIRED:ALL_STORES"},
    {"PAPI_SR_INS", kFromSkylake, 0x82d0, "MEM_INST_RETIRED:ALL_STORES"},
    {"PAPI_SR_INS", kArm, 0x71, "ST_SPEC"},
    {"PAPI_L1_DCM", kIntel, 0x0151, "L1D:REPLACEMENT"},
    {"PAPI_L1_DCM", kZen3 | kZen4, 0xe860,
     "REQUESTS_TO_L2_GROUP1:RD_BLK_L:RD_BLK_X:LS_RD_BLK_C_S:CHANGE_TO_X"},
    {"PAPI_L1_DCM", kZen5, 0xe060, "REQUESTS_TO_L2_GROUP1:RD_BLK_L:RD_BLK_X:LS_RD_BLK_C_S"},
    {"PAPI_L1_DCM", kArm, 0x03, "L1D_CACHE_REFILL"},
    {"PAPI_L1_LDM", kHaswell, 0x01f0, "L2_TRANS:DEMAND_DATA_RD"},
    {"PAPI_L1_LDM", kSkylake, 0xe124, "L2_RQSTS:ALL_DEMAND_DATA_RD"},
    {"PAPI_L1_ICM", kIntel, 0xe424, "L2_RQSTS:ALL_CODE_RD"},
    {"PAPI_L1_ICM", kZen, 0x1060, "REQUESTS_TO_L2_GROUP1:CACHEABLE_IC_READ"},
    {"PAPI_L1_ICM", kArm, 0x01, "L1I_CACHE_REFILL"},
    {"PAPI_L2_DCM", kSapphireRapids, 0x0821, "OFFCORE_REQUESTS:DATA_RD"},
    {"PAPI_L2_DCM", kZen, 0x0864, "CORE_TO_L2_CACHEABLE_REQUEST_ACCESS_STATUS:LS_RD_BLK_C"},
    {"PAPI_L2_DCM", kAnyNeoverse, 0x17, "L2D_CACHE_REFILL"},
    {"PAPI_L2_TCM", kIntel, 0x4f2e, "LONGEST_LAT_CACHE:0x4f"},
    {"PAPI_L2_TCM", kZen, 0x0964,
     "CORE_TO_L2_CACHEABLE_REQUEST_ACCESS_STATUS:LS_RD_BLK_C:IC_FILL_MISS"},
    {"PAPI_L2_TCM", kAnyNeoverse, 0x17, "L2D_CACHE_REFILL"},
    // The third level of AMD's and Arm's counts for all its cores together.
    {"PAPI_L3_TCA", kIntel, 0x4f2e, "LONGEST_LAT_CACHE:0x4f"},
    {"PAPI_L3_TCM", kIntel, 0x412e, "LONGEST_LAT_CACHE:MISS"},
    {"PAPI_L3_LDM", kHaswell, 0x20d1, "MEM_LOAD_UOPS_RETIRED:L3_MISS"},
    {"PAPI_L3_LDM", kFromSkylake, 0x20d1, "MEM_LOAD_RETIRED:L3_MISS"},
    {"PAPI_TLB_DM", kZen, 0xff45, "L1_DTLB_MISS:0xff"},
    {"PAPI_TLB_DM", kArm, 0x2d, "L2D_TLB_REFILL"},
    {"PAPI_RES_STL", kHaswell | kSkylake, 0x01a2, "RESOURCE_STALLS:ANY"},
    {"PAPI_RES_STL", kArm, 0x24, "STALL_BACKEND"},
    {"PAPI_STL_ICY", kHaswell, 0x0279, "IDQ:EMPTY"},
    {"PAPI_STL_ICY", kSkylake, 0x0400019c, "IDQ_UOPS_NOT_DELIVERED:CYCLES_0_UOPS_DELIV_CORE"},
    {"PAPI_FP_OPS", kZen2 | kZen3 | kZen5, 0x0f03, "RETIRED_SSE_AVX_FLOPS:ANY"},
    {"PAPI_FP_OPS", kZen4, 0x1f03, "RETIRED_SSE_AVX_FLOPS:ANY"}};

bool is_among(uint64_t number, std::initializer_list<uint64_t> numbers) {
  return std::ranges::count(numbers, number) > 0;
}

/// CPUs with two kinds of core are left out: a raw event would count on one kind only.
CpuKind intel_kind(uint64_t model) {
  if (is_among(model, {0x3c, 0x3f, 0x45, 0x46, 0x3d, 0x47, 0x4f, 0x56})) return kHaswell;
  if (is_among(model, {0x4e, 0x5e, 0x55, 0x8e, 0x9e, 0xa5, 0xa6})) return kSkylake;
  if (is_among(model, {0x6a, 0x6c, 0x7d, 0x7e, 0x8c, 0x8d, 0xa7})) return kIceLake;
  return is_among(model, {0x8f, 0xcf, 0xad, 0xae}) ? kSapphireRapids : kUnknownCpu;
}

CpuKind amd_kind(uint64_t family, uint64_t model) {
  if (family == 0x17) return model < 0x30 ? kZen1 : kZen2;
  if (family == 0x19) return model < 0x10 || (model >= 0x20 && model < 0x60) ? kZen3 : kZen4;
  const bool is_zen5 = model < 0x50 || (model >= 0x60 && model < 0x80);
  return family == 0x1a && is_zen5 ? kZen5 : kUnknownCpu;
}

CpuKind arm_kind(uint64_t implementer, uint64_t part) {
  if (implementer == 0x46 && part == 0x001) return kA64fx;
  if (implementer != 0x41) return kUnknownCpu;
  if (part == 0xd0c) return kNeoverse;
  return is_among(part, {0xd40, 0xd49, 0xd4f, 0xd83, 0xd84, 0xd8e}) ? kLaterNeoverse : kUnknownCpu;
}

}  // namespace

std::string_view field_of(std::string_view cpuinfo, std::string_view key) {
  return after(before(after(cpuinfo, key), '\n'), ": ");
}

CpuKind cpu_kind(std::string_view cpuinfo) {
  const std::string_view vendor = field_of(cpuinfo, "vendor_id");
  const uint64_t family = number_at(field_of(cpuinfo, "cpu family"));
  const uint64_t model = number_at(field_of(cpuinfo, "model\t"));
  if (vendor == "GenuineIntel") return family == 6 ? intel_kind(model) : kUnknownCpu;
  if (vendor == "AuthenticAMD") return amd_kind(family, model);
  return arm_kind(hexadecimal_at(after(field_of(cpuinfo, "CPU implementer"), "0x")),
                  hexadecimal_at(after(field_of(cpuinfo, "CPU part"), "0x")));
}

CpuKind own_cpu_kind() {
  char buffer[4096];
  return cpu_kind(read_start("/proc/cpuinfo", buffer));
}

std::span<const CpuEvent> cpu_events() { return kCpuEvents; }

std::optional<CounterEvent> cpu_event_for(std::string_view meaning, CpuKind kind) {
  for (const CpuEvent& event : kCpuEvents) {
    if (event.meaning == meaning && (event.kinds & kind) != 0)
      return CounterEvent{PERF_TYPE_RAW, event.config};
  }
  return std::nullopt;
}

void fit_witness_events(std::span<CounterEvent, 4> events, CpuKind kind) {
  if (kind == kUnknownCpu) return;
  events[2] = cpu_event_for(kLoadsFromMemory, kind).value_or(CounterEvent{});
  events[3] = cpu_event_for(kStallsOnMemory, kind).value_or(CounterEvent{});
}

}  // namespace lagline::format
