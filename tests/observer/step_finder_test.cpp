// Marks and happenings in, and the cells' time off the core out. Ticks are nanoseconds here.
#include "observer/step_finder.h"

#include <gtest/gtest.h>

#include "format/live_mapping.h"
#include "format/timer_choice.h"

namespace lagline::observer {
namespace {

using format::Mark;
using Kind = Happening::Kind;

constexpr Time kMs = 1'000'000;
/// Cell 1 leads from site 7 to site 8, and cell 2 from 8 to 9.
constexpr uint32_t kFirst = 1;
constexpr uint32_t kSecond = 2;

class Steps : public testing::Test {
 protected:
  Steps() {
    live_.process.clock = format::Text<12>("%s", format::kMonotonicTimer);
    live_.process.ticks_per_ns = 1;
    live_.process.mark_period = kMs / 10;
    live_.cells[kFirst].key = format::CellKey::of({.site = 8, .from = 7});
    live_.cells[kSecond].key = format::CellKey::of({.site = 9, .from = 8});
    live_.cell_count.set(3);
    thread_.has_marks.set(true);
    thread_.first_begin.set(1);
  }

  void step(uint32_t cell, Time since, Time begin, Time end, uint8_t flags = 0) {
    live_.marks_of(0)[thread_.mark_head.get()] = {end, static_cast<float>(begin - since),
                                                  static_cast<float>(end - begin), cell, flags};
    thread_.mark_head.add(1);
    thread_.last_end.set(end);
    thread_.last_site.set(live_.cells[cell].key.unpack(cell).site);
  }
  void happen(Kind kind, Time time, uint64_t value) {
    finder_.pending().push_back({time, kind, value});
  }
  void look(Time now) {
    finder_.place(Progress(live_, 0, now), ProcessClock(live_), false, samples_);
  }
  format::Sums sums(uint32_t cell) const { return live_.cells[cell].sums(); }

  std::unique_ptr<format::LiveMapping> mapping_ =
      format::LiveMapping::stand_in(format::Live::bytes(1, false, 0));
  format::Live& live_ = mapping_->live();
  format::LiveThread& thread_ = live_.threads[0];
  StepFinder finder_{live_, 0};
  std::vector<FoundSample> samples_;
};

TEST_F(Steps, EachPartGetsWhatHappenedInIt) {
  step(kFirst, 10 * kMs, 20 * kMs, 30 * kMs);
  step(kSecond, 30 * kMs, 40 * kMs, 50 * kMs);
  happen(Kind::preempted, 15 * kMs, 3 * kMs);
  happen(Kind::sample, 19 * kMs, 0x100);
  happen(Kind::blocked, 25 * kMs, 8 * kMs);
  happen(Kind::sample, 45 * kMs, 0x200);
  look(50 * kMs);
  EXPECT_EQ(sums(kFirst).gap_preempted_ns, 3 * kMs);
  EXPECT_EQ(sums(kFirst).call_blocked_ns, 8 * kMs);
  EXPECT_EQ(sums(kFirst).call_preempted_ns + sums(kSecond).gap_preempted_ns, 0);
  ASSERT_EQ(samples_.size(), 2U);
  EXPECT_TRUE(samples_[0].standing->site == 7 && !samples_[0].standing->in_call);
  EXPECT_TRUE(samples_[1].standing->site == 9 && samples_[1].standing->in_call);
}

TEST_F(Steps, ALongStepKeepsItsTimeInBoundedMemoryUntilItEnds) {
  step(kFirst, 0, kMs, 2 * kMs);
  for (Time now = 100 * kMs; now <= 10'000 * kMs; now += 100 * kMs) {
    happen(Kind::preempted, now - 50 * kMs, 10 * kMs);
    happen(Kind::sample, now - 40 * kMs, 0x100);
    look(now);
    ASSERT_EQ(finder_.pending().size(), 1U);
  }
  EXPECT_EQ(samples_.size(), 100U);
  EXPECT_EQ(samples_.back().standing->site, 8U);
  step(kSecond, 2 * kMs, 10'010 * kMs, 10'011 * kMs);
  look(10'100 * kMs);
  EXPECT_EQ(sums(kSecond).gap_preempted_ns, 1000 * kMs);
}

TEST_F(Steps, AQuickCallWithinAGapTakesOnlyItsOwn) {
  step(kSecond, 20 * kMs, 20 * kMs, 21 * kMs, Mark::kWithinGap);
  step(kFirst, 10 * kMs, 30 * kMs, 31 * kMs);
  happen(Kind::preempted, 15 * kMs, 2 * kMs);
  happen(Kind::blocked, 20 * kMs + kMs / 2, kMs / 2);
  happen(Kind::preempted, 25 * kMs, 3 * kMs);
  look(40 * kMs);
  EXPECT_EQ(sums(kFirst).gap_preempted_ns, 5 * kMs);
  EXPECT_EQ(sums(kFirst).gap_blocked_ns, 0);
  EXPECT_EQ(sums(kSecond).call_blocked_ns, kMs / 2);
}

TEST_F(Steps, APollingLoopThatLostItsCoreDidNotCompute) {
  live_.cells[kFirst].gap.set(5 * kMs);
  step(kFirst, 10 * kMs, 15 * kMs, 15 * kMs + 100, Mark::kStalled);
  happen(Kind::preempted, 12 * kMs, 4 * kMs);
  look(20 * kMs);
  EXPECT_EQ(sums(kFirst).gap, kMs);
  EXPECT_EQ(sums(kFirst).call, 4 * kMs);
  EXPECT_EQ(sums(kFirst).call_preempted_ns, 4 * kMs);
}

TEST_F(Steps, ShortStepsWithNoMarkAreSharedOutAsTheMarkedOnesFell) {
  // Steps of 10 us that sleep for 4 in their calls; every tenth crosses the period.
  for (Time since = kMs; since < 2 * kMs; since += 10'000) {
    happen(Kind::blocked, since + 7'000, 4'000);
    if (since % 100'000 == 90'000)
      step(kFirst, since, since + 5'000, since + 10'000, Mark::kOnPeriod);
  }
  happen(Kind::sample, kMs + 1'000, 0x100);
  look(2 * kMs);
  EXPECT_NEAR(sums(kFirst).call_blocked_ns, 400'000, 100);
  ASSERT_EQ(samples_.size(), 1U);
  EXPECT_FALSE(samples_[0].standing);
}

}  // namespace
}  // namespace lagline::observer
