#include <gtest/gtest.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "observer/sample_pace.h"
#include "observer/sleep_state.h"
#include "observer/slice_pace.h"
#include "observer/stack_memory.h"

namespace lagline::observer {
namespace {

constexpr int64_t kOneSecondNs = 1'000'000'000;
constexpr int64_t kUsualPeriodNs = kOneSecondNs / 59;

/// Runs a process for some seconds, and returns what its samples took.
double bytes_of_run(SamplePace& pace, int seconds, double bytes_of_sample, int threads) {
  double bytes = 0;
  for (int second = 1; second <= seconds; ++second) {
    for (int thread = 0; thread < threads; ++thread) {
      bytes += bytes_of_sample * kOneSecondNs / pace.period_ns(thread);
    }
    pace.update(second * kOneSecondNs, static_cast<uint64_t>(bytes));
  }
  return bytes;
}

TEST(SamplePace, TheRateFallsAsARunGrowsLong) {
  for (const auto& [minutes, slowdown] : {std::pair{9, 1}, {11, 2}, {60, 4}, {1000, 8}}) {
    SamplePace pace(kUsualPeriodNs);
    bytes_of_run(pace, 60 * minutes, 9, 1);
    EXPECT_EQ(pace.period_ns(0), slowdown * kUsualPeriodNs) << minutes;
    EXPECT_EQ(pace.sleep_period_ns(), slowdown * kOneSecondNs / 10) << minutes;
  }
}

TEST(SamplePace, StacksThatAreAllNewStayWithinTheirShareOfTheDisk) {
  SamplePace pace(kUsualPeriodNs);
  EXPECT_LT(bytes_of_run(pace, 3600, 60, 64), 10e6);
}

TEST(SamplePace, ARateThatWasAskedForIsKept) {
  SamplePace pace(kOneSecondNs / 1000);
  bytes_of_run(pace, 120, 9, 2);
  EXPECT_EQ(pace.period_ns(0), kOneSecondNs / 1000);
}

TEST(SamplePace, SamplesThatTakeTooMuchOfTheProgramsCoreGrowRarer) {
  static int64_t cost_ns;
  const auto period_after_a_minute = [](int64_t wished_ns, int64_t sample_ns) {
    SamplePace pace(wished_ns);
    cost_ns = 0;
    for (int second = 1; second <= 60; ++second) {
      cost_ns += kOneSecondNs / pace.period_ns(0) * sample_ns;
      pace.weigh_cost(second * kOneSecondNs, [] { return cost_ns; });
    }
    return pace.period_ns(0);
  };
  EXPECT_EQ(period_after_a_minute(kUsualPeriodNs, 100'000), kUsualPeriodNs);
  EXPECT_EQ(period_after_a_minute(kUsualPeriodNs, 300'000), 2 * kUsualPeriodNs);
  EXPECT_EQ(period_after_a_minute(kUsualPeriodNs, 5'000'000), 4 * kUsualPeriodNs);
  EXPECT_EQ(period_after_a_minute(kUsualPeriodNs / 2, 300'000), kUsualPeriodNs / 2);
}

/// Of a process that writes so much each second in slices of one look, and in other records.
double bytes_of_hour(SlicePace& pace, double in_slices, double in_others) {
  double bytes = 0;
  for (int second = 1; second <= 3600; ++second) {
    bytes += in_slices / pace.looks_per_slice() + in_others;
    pace.update(second * kOneSecondNs, static_cast<uint64_t>(bytes));
  }
  return bytes;
}

TEST(SlicePace, SlicesGrowOnlyUntilAnHourFits) {
  for (const auto& [in_slices, looks] : {std::pair{2000, 1U}, {6000, 2U}, {15000, 8U}}) {
    SlicePace pace;
    EXPECT_LT(bytes_of_hour(pace, in_slices, 3500), 30e6) << in_slices;
    EXPECT_EQ(pace.looks_per_slice(), looks) << in_slices;
  }
}

TEST(SleepState, EachFormOfTheKernelsLineIsRead) {
  EXPECT_FALSE(parse_sleep_state("running\n"));
  EXPECT_FALSE(parse_sleep_state(""));
  EXPECT_EQ(parse_sleep_state("-1 0x7ffc10 0x401000\n"),
            (SleepState{.sp = 0x7ffc10, .pc = 0x401000}));
  const SleepState state =
      parse_sleep_state("202 0x55aa 0x189 0x0 0x0 0x0 0xffffffff 0x7ffc10 0x401000\n")
          .value_or(SleepState{});
  EXPECT_EQ(state, (SleepState{202, {0x55aa, 0x189}, 0x7ffc10, 0x401000}));
}

TEST(SleepState, ADescriptorTellsWhatAReadWaitsFor) {
  int ends[2];
  ASSERT_EQ(pipe(ends), 0);
  std::FILE* file = std::tmpfile();
  const auto kind = [](int descriptor) {
    return kind_of_sleep(getpid(), {SYS_read, {static_cast<uint64_t>(descriptor)}});
  };
  EXPECT_EQ(kind(ends[0]), format::Doing::pipe);
  EXPECT_EQ(kind(fileno(file)), format::Doing::file);
  EXPECT_EQ(kind(-7), format::Doing::other_sleep);
  std::fclose(file);
  close(ends[0]);
  close(ends[1]);
}

TEST(StackMemory, TheCopyComesFirstAndNoAddressFaults) {
  const uint64_t live[] = {1, 2, 3};
  const uint64_t copy[] = {10, 20};
  const auto sp = reinterpret_cast<uintptr_t>(live);
  StackMemory memory(getpid(), sp, {reinterpret_cast<const uint8_t*>(copy), sizeof copy});
  EXPECT_EQ(memory.word_at(sp + 8), 20);
  EXPECT_FALSE(memory.went_past_copy());
  EXPECT_EQ(memory.word_at(sp + 16), live[2]);
  EXPECT_TRUE(memory.went_past_copy());
  for (const uintptr_t address : {uintptr_t{0}, uintptr_t{7}, UINTPTR_MAX, UINTPTR_MAX - 7}) {
    EXPECT_FALSE(memory.word_at(address));
  }
}

}  // namespace
}  // namespace lagline::observer
