#include "observer/sample_beat.h"

#include <gtest/gtest.h>

namespace lagline::observer {
namespace {

constexpr int64_t kBeatNs = 1'000'000'000 / 59;
constexpr int64_t kKernelDelayNs = 12'000;

struct Timer {
  SampleBeat beat;
  int64_t next_ns = 0;
  int restarts = 0;

  /// A look comes with each sixth sample, and keeps the thread off its core for `lost_ns`.
  void run(int samples, int64_t lost_ns = 0) {
    for (int sample = 1; sample <= samples; ++sample) {
      const int64_t now_ns = next_ns;
      beat.note_sample(now_ns, kBeatNs);
      next_ns += kBeatNs;
      if (sample % 6 != 0) continue;
      next_ns += lost_ns;
      beat.plan(now_ns, kBeatNs, sample);
      if (beat.restart_ns() == SampleBeat::kNever) continue;
      next_ns = beat.restart_ns() + kKernelDelayNs + kBeatNs;
      beat.settle(true);
      ++restarts;
    }
  }
};

TEST(SampleBeat, ThreadsThatBeganApartComeToOneBeatAndAreThenLeftAlone) {
  for (const int64_t start_ns : {1'000'000LL, 9'000'000LL, 16'900'000LL}) {
    Timer timer{.next_ns = 1000 * kBeatNs + start_ns};
    timer.run(600);
    EXPECT_EQ(timer.next_ns % kBeatNs, 0);
    EXPECT_EQ(timer.restarts, 2);
  }
}

TEST(SampleBeat, ASwitchIsMadeUpForAtOnce) {
  Timer timer{.next_ns = 1000 * kBeatNs + 5'000'000};
  timer.run(600);
  timer.next_ns += 30'000;
  timer.run(600);
  EXPECT_EQ(timer.next_ns % kBeatNs, 0);
  EXPECT_EQ(timer.restarts, 3);
}

TEST(SampleBeat, AThreadThatLosesItsCoreAtEachLookIsLeftAlone) {
  Timer timer{.next_ns = 1000 * kBeatNs + 5'000'000};
  timer.run(600, 200'000);
  EXPECT_EQ(timer.restarts, 0);
}

}  // namespace
}  // namespace lagline::observer
