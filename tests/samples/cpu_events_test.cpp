// No machine at hand has counters, so the table of events is held against libpfm4's.
#include "format/cpu_events.h"

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <linux/perf_event.h>
#include <perfmon/pfmlib.h>

#include <cstdlib>

#include "cli/counter_trial.h"

namespace lagline::format {
namespace {

using testing::HasSubstr;

/// libpfm4 takes its CPU once for a process.
void compare_with_libpfm(CpuKind kind, const char* pmu) {
  // Without the bits for privileges, interrupts and switching it on.
  constexpr uint64_t kEventBits = 0xF'FFAC'FFFF;
  setenv("LIBPFM_FORCE_PMU", pmu, 1);
  bool is_right = pfm_initialize() == PFM_SUCCESS;
  for (const CpuEvent& event : cpu_events()) {
    if ((event.kinds & kind) == 0) continue;
    uint64_t codes[4] = {};
    pfm_pmu_encode_arg_t encoded{.codes = codes, .size = sizeof encoded, .count = 4};
    const int status = pfm_get_os_event_encoding(event.name, PFM_PLM3, PFM_OS_NONE, &encoded);
    if (status == PFM_SUCCESS && (codes[0] & kEventBits) == event.config) continue;
    fmt::print(stderr, "{}: {:#x}, {}\n", event.name, codes[0] & kEventBits, pfm_strerror(status));
    is_right = false;
  }
  std::_Exit(is_right ? 0 : 1);
}

#if defined(__x86_64__)
TEST(CpuEvents, HaveTheNumbersThatLibpfmGivesThem) {
  const std::pair<CpuKind, const char*> pmus[] = {{kHaswell, "hsw_ep"},
                                                  {kHaswell, "bdw_ep"},
                                                  {kSkylake, "skx"},
                                                  {kIceLake, "icx"},
                                                  {kSapphireRapids, "spr"},
                                                  {kZen1, "amd64_fam17h_zen1"},
                                                  {kZen2, "amd64_fam17h_zen2"},
                                                  {kZen3, "amd64_fam19h_zen3"},
                                                  {kZen4, "amd64_fam19h_zen4"}};
  for (const auto& [kind, pmu] : pmus)
    EXPECT_EXIT(compare_with_libpfm(kind, pmu), testing::ExitedWithCode(0), "") << pmu;
}
#endif

CpuKind x86_kind(const char* vendor, int family, int model) {
  return cpu_kind(fmt::format(
      "processor\t: 0\nvendor_id\t: {}\ncpu family\t: {}\nmodel\t\t: {}\nmodel name\t: A\n", vendor,
      family, model));
}

TEST(CpuEvents, AreChosenByModel) {
  EXPECT_EQ(x86_kind("GenuineIntel", 6, 85), kSkylake);
  EXPECT_EQ(x86_kind("GenuineIntel", 6, 143), kSapphireRapids);
  EXPECT_EQ(x86_kind("GenuineIntel", 6, 151), kUnknownCpu);
  EXPECT_EQ(x86_kind("AuthenticAMD", 23, 49), kZen2);
  EXPECT_EQ(x86_kind("AuthenticAMD", 25, 1), kZen3);
  EXPECT_EQ(x86_kind("AuthenticAMD", 25, 17), kZen4);
  EXPECT_EQ(x86_kind("AuthenticAMD", 26, 2), kZen5);
  EXPECT_EQ(cpu_kind("CPU implementer\t: 0x41\nCPU part\t: 0xd4f\n"), kLaterNeoverse);
  EXPECT_EQ(cpu_kind(""), kUnknownCpu);
}

TEST(CpuEvents, OfAnotherLevelAreNeverTakenForTheThird) {
  for (const CpuKind kind : {kZen2, kZen4, kNeoverse, kLaterNeoverse, kUnknownCpu})
    EXPECT_FALSE(cpu_event_for("PAPI_L3_TCM", kind) || cpu_event_for("PAPI_L3_TCA", kind));
}

TEST(CounterTrial, ACounterOfSomethingElseFails) {
  const auto time_ns = cli::count_in_trial({PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK});
  if (!time_ns) GTEST_SKIP() << "perf events are forbidden";
  // Only a load from memory takes so long.
  EXPECT_GT(time_ns->from_memory, 30);
  EXPECT_THAT(cli::fault_in(kLoadsFromMemory, *time_ns, {}), HasSubstr("in registers"));
  const cli::TrialCounts cycles{1, 300};
  EXPECT_EQ(cli::fault_in(kStallsOnMemory, {0.001, 280}, cycles), "");
  EXPECT_THAT(cli::fault_in(kStallsOnMemory, {0.001, 3}, cycles), HasSubstr("over memory"));
}

}  // namespace
}  // namespace lagline::format
