#include "observer/missed_ticks.h"

#include <gtest/gtest.h>

namespace lagline::observer {
namespace {

constexpr int64_t kMs = 1'000'000;
constexpr int64_t kPeriod = 10 * kMs;

TEST(MissedTicks, TicksThatComeLeaveNothingToTake) {
  MissedTicks ticks;
  for (int64_t time = kPeriod; time < 10 * kPeriod; time += kPeriod) {
    EXPECT_TRUE(ticks.note_tick(time, kPeriod));
    EXPECT_EQ(ticks.take(time + kMs, kPeriod), 0);
    EXPECT_NEAR(ticks.patience_ns(), 9 * kMs, 0.1 * kMs);
  }
}

TEST(MissedTicks, EachOverdueTickIsTakenOnce) {
  MissedTicks ticks;
  ticks.note_tick(kPeriod, kPeriod);
  EXPECT_EQ(ticks.take(41 * kMs, kPeriod), 3 * kPeriod);
  EXPECT_EQ(ticks.take(42 * kMs, kPeriod), 0);
  EXPECT_TRUE(ticks.note_tick(50 * kMs, kPeriod));
}

TEST(MissedTicks, ATickThatWasOnlyLateIsNotCountedTwice) {
  MissedTicks ticks;
  ticks.note_tick(kPeriod, kPeriod);
  EXPECT_EQ(ticks.take(21 * kMs, kPeriod), kPeriod);
  EXPECT_FALSE(ticks.note_tick(22 * kMs, kPeriod));
  EXPECT_TRUE(ticks.note_tick(32 * kMs, kPeriod));
}

TEST(MissedTicks, AThreadThatIsKeptOffItsCoreIsAskedLessAndLess) {
  MissedTicks ticks;
  ticks.note_tick(kPeriod, kPeriod);
  for (int wakes = 0; wakes < 6; ++wakes) EXPECT_EQ(ticks.take(2 * kPeriod - 1, kPeriod), 0);
  EXPECT_EQ(ticks.patience_ns(), kPeriod);
}

}  // namespace
}  // namespace lagline::observer
