// Empty polls are counted exactly, and computation between them is not taken for waiting.
#include "recorder/recorded.h"
#include "recorder/thread_details.h"

namespace lagline::recorder {
namespace {

[[gnu::noinline]] void poll_once(bool finds) {
  const Caller caller = LAGLINE_CALLER();
  if (const OpenPoll open = try_quick_poll(kTest, caller); open.cell != nullptr) {
    finds ? leave(quick_poll_found(kTest, caller)) : quick_poll_was_empty(open);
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

TEST(Polls, ComputationBeforeAFindIsAGapWhereTheSiteAlsoSpins) {
  constexpr int64_t kWorkNs = 100'000;
  constexpr int kRounds = 400;
  // Work overlaps the wait, which sometimes outlasts it; or a short spin comes before the work.
  for (const bool spins_first : {false, true}) {
    const Recorded run = record([&] {
      for (int round = 0; round < kRounds; ++round) {
        const int polls = spins_first || round % 4 == 0 ? 40 : 4;
        for (int poll = 1; poll <= polls; ++poll) {
          if (poll == (spins_first ? polls : 3)) compute(kWorkNs);
          poll_once(poll == polls);
        }
      }
    });
    EXPECT_GT(run.sum(kTest).gap, 0.9 * kWorkNs * kRounds) << spins_first;
  }
}

TEST(Polls, ALoopThatWasLeftLongAgoIsNoOpenCall) {
  const Recorded run = record([] {
    registered_thread()->details->recording->thresholds.tight_gap = INT64_MAX;
    while (current_thread->gate != kPolling) poll_once(false);
    usleep(300'000);
    const Recording& recording = *current_thread->details->recording;
    const std::atomic<uint32_t>& writes = recording.live->answers;
    for (const uint32_t seen = writes; writes < seen + 2;) usleep(10'000);
  });
  std::vector<uint32_t> open_sites;
  run.file.read(format::Stream::catalog, [&](const format::RawRecord& record) {
    if (const auto state = record.as<format::ThreadState>()) open_sites.push_back(state->open_site);
  });
  // The exit, before the last of them, ends the loop in any case.
  ASSERT_GE(open_sites.size(), 2U);
  EXPECT_EQ(open_sites.end()[-2], 0U);
}

TEST(Polls, RareStallsDoNotMakeALoopTimedForGood) {
  record([] {
    // A sanitizer or a slow machine may make no gap short enough by the usual limit.
    registered_thread()->details->recording->thresholds.tight_gap = INT64_MAX;
    bool stalls = true;
    uint16_t proof = 0;
    for (int polls = 0; polls < 10'000'000 && (stalls || proof >= 32); ++polls) {
      poll_once(false);
      const Thread& thread = *current_thread;
      proof = thread.path->tight_polls_needed;
      stalls = stalls && proof < 1000;
      if (stalls && thread.gate == kPolling && thread.polls_left == 1) compute(5'000'000);
    }
    EXPECT_FALSE(stalls);
    EXPECT_LT(proof, 32);
  });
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
