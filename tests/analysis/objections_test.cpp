// States that a live test meets only by chance.
#include "analysis/domains/hangs/objections.h"

#include <gtest/gtest.h>

namespace lagline::analysis {
namespace {

std::string objection_to(std::vector<StandingThread> threads) {
  ProcessStand stand;
  stand.rank.rank = 1;
  stand.pulse.side_idle_ms = format::Pulse::kNever;
  stand.threads = std::move(threads);
  const Party party{.stand = &stand, .state = Party::State::sleeps};
  Hang hang{.still_s = 10};
  weigh_ending({&party, 1}, {}, {}, hang);
  return hang.objection;
}

TEST(EndingAJob, AThreadThatIsOftenWokenMayBeReceivingWhenItIsFoundAwake) {
  const StandingThread awake{.state = SampleState::running, .quiet_s = 0};
  const StandingThread joining{.state = SampleState::condition, .quiet_s = INFINITY};
  EXPECT_EQ(objection_to({awake}), "rank 1 may be reading or writing");
  EXPECT_EQ(objection_to({joining, awake}), "rank 1 may be reading or writing");
}

TEST(EndingAJob, ATimerOrALibrarysThreadIsNoObjection) {
  const StandingThread napping{.state = SampleState::timer, .quiet_s = 0};
  StandingThread of_library{.state = SampleState::running, .quiet_s = 0};
  of_library.where.stack.resize(1);
  EXPECT_EQ(objection_to({napping, of_library}), "");
}

}  // namespace
}  // namespace lagline::analysis
