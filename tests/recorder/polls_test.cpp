// Empty polls are counted exactly, and computation between them is not taken for waiting.
#include "recorder/recorded.h"

namespace lagline::recorder {
namespace {

[[gnu::noinline]] void poll_once(bool finds) {
  const Caller caller = LAGLINE_CALLER();
  if (format::LiveCell* cell = try_quick_poll(kTest, caller)) {
    finds ? leave(quick_poll_found(kTest, caller)) : quick_poll_was_empty(cell);
  } else if (Thread* thread = enter(kTest, caller)) {
    finds ? leave(thread) : leave_empty_poll(thread);
  }
}

[[gnu::noinline]] void poll_tightly(int times, bool last_finds) {
  for (int i = 1; i <= times; ++i) poll_once(last_finds && i == times);
}

TEST(Polls, AreCountedExactlyInBothTiers) {
  const Recorded run = record(
      [] {
        for (int loop = 1; loop <= 200; ++loop) poll_tightly(loop * 50, loop % 2 == 0);
      },
      true);
  uint64_t traced = 0;
  run.file.read_trace(0, [&](const format::Event& event) { traced += event.count; });
  EXPECT_EQ(run.sum(kTest).count, 50U * 200 * 201 / 2);
  EXPECT_EQ(traced, run.sum(kTest).count);
}

TEST(Polls, ComputationBetweenThemIsAGap) {
  constexpr int64_t kWorkNs = 100'000;
  constexpr int kRounds = 1000;
  // A few polls a round, as over an array of requests; and enough to look like a tight loop.
  for (const int polls : {1, 3, 40}) {
    const Recorded run = record([&] {
      for (int round = 0; round < kRounds; ++round) {
        poll_tightly(polls, false);
        compute(kWorkNs);
      }
      call(kClock);
    });
    EXPECT_GT(run.sum(kTest).gap + run.sum(kClock).gap, 0.9 * kWorkNs * kRounds) << polls;
  }
}

TEST(Polls, ComputationAfterALoopIsAGap) {
  constexpr int64_t kWorkNs = 20'000'000;
  const Recorded run = record([] {
    poll_tightly(5000, false);
    compute(kWorkNs);
    call(kClock);
  });
  EXPECT_GT(run.sum(kClock).gap, 0.9 * kWorkNs);
}

}  // namespace
}  // namespace lagline::recorder
