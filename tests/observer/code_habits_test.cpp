#include "observer/code_habits.h"

#include <gtest/gtest.h>

namespace lagline::observer {
namespace {

constexpr CodeHabits::Code kCopy{1, 0x100}, kWrite{1, 0x200}, kWait{1, 0x300}, kSolve{2, 0x100};
constexpr bool kAsleep = true, kRunning = false;

TEST(CodeHabits, AFunctionStandsWhereMostOfItsMarkedSamplesDid) {
  CodeHabits habits;
  habits.learn(kCopy, kRunning, {7, true});
  habits.learn(kCopy, kRunning, {7, true});
  habits.learn(kCopy, kRunning, {3, false});
  for (int i = 0; i < 5; ++i) habits.learn(kWrite, kRunning, {4, false});
  const Standing standing = habits.usual_standing(kCopy, kRunning).value();
  EXPECT_EQ(standing.site, 7);
  EXPECT_TRUE(standing.in_call);
}

TEST(CodeHabits, AFunctionWithoutMarksStandsLikeItsModule) {
  CodeHabits habits;
  habits.learn(kCopy, kRunning, {7, true});
  EXPECT_EQ(habits.usual_standing(kWrite, kRunning).value().site, 7);
  EXPECT_FALSE(habits.usual_standing(kSolve, kRunning));
}

TEST(CodeHabits, SleepPlacesOnlyTheModulesOtherSleep) {
  CodeHabits habits;
  habits.learn(kWait, kAsleep, {7, true});
  EXPECT_FALSE(habits.usual_standing(kWrite, kRunning));
  EXPECT_EQ(habits.usual_standing(kWrite, kAsleep).value().site, 7);
}

}  // namespace
}  // namespace lagline::observer
