// What waste costs a job: samples in, a finding out.
#include "analysis/diagnose/waste.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "analysis/domains/samples/kernel_time.h"
#include "analysis/reduce/rhythm.h"

namespace lagline::analysis {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

constexpr double kSampleS = 0.01;
constexpr uint8_t kBusywork = 1, kQueueing = 2, kNapping = 3, kWriting = 4;

void say_nothing(const WasteCase& /*found*/, Finding& /*finding*/) {}

const std::vector<WasteRule> kRules = {
    {.name = "busywork", .cause = Cause::gc, .explain = say_nothing},
    {.name = "queueing", .needs_cores = true, .explain = say_nothing},
    {.name = "napping", .explain = say_nothing},
    {.name = "writing", .cause = Cause::io, .explain = say_nothing}};

/// A job of ten seconds, on four cores for each rank.
class Waste : public testing::Test {
 protected:
  Waste() { result_.wall_s = 10; }

  /// In each tenth of a second between two seconds, the thread does that from `phase` for `share`.
  void sample(int rank, uint16_t thread, std::pair<double, double> span_s, SampleState state,
              uint8_t waste = 0, double share = 1, double phase = 0) {
    while (std::ssize(result_.ranks) <= rank) {
      const int number = result_.ranks.size();
      result_.ranks.push_back({.rank = number, .host = std::to_string(number)});
      result_.threads.push_back({.rank = number, .affinity = "0-3"});
      result_.samples.ranks.push_back({.rank = number, .pid = 1});
      result_.has_launcher = number > 0;
    }
    std::vector<KeptSample>& kept = result_.samples.ranks[rank].kept;
    for (int i = std::lround(span_s.first / kSampleS); i < std::lround(span_s.second / kSampleS);
         ++i) {
      if (i % 10 < 10 * phase - 0.5 || i % 10 >= 10 * (phase + share) - 0.5) continue;
      KeptSample& each =
          kept.emplace_back(KeptSample{.time_s = static_cast<float>((i + 0.5) * kSampleS),
                                       .weight_s = kSampleS,
                                       .node = waste,
                                       .thread = thread,
                                       .state = state});
      each.waste = waste;
    }
    std::ranges::stable_sort(kept, {}, &KeptSample::time_s);
  }

  /// It works all along, and wastes a share of that.
  void work(int rank, uint16_t thread, double wasted, double phase = 0) {
    sample(rank, thread, {0, 10}, SampleState::running, 0, phase);
    sample(rank, thread, {0, 10}, SampleState::running, kBusywork, wasted, phase);
    sample(rank, thread, {0, 10}, SampleState::running, 0, 1 - wasted - phase, wasted + phase);
  }

  Losses losses() const { return with_waste(result_, paths_, kRules); }
  double gain_s() const {
    const std::vector<Finding> findings = losses().findings;
    return findings.empty() ? 0 : findings.back().lost_s;
  }

  Result result_;
  Paths paths_;
};

TEST_F(Waste, OfTheOnlyThreadIsAllGained) {
  work(0, 0, 0.3);
  EXPECT_NEAR(gain_s(), 3, 0.01);
}

TEST_F(Waste, OfATeamIsGainedOnce) {
  sample(0, 0, {0, 10}, SampleState::condition);
  for (const uint16_t thread : {1, 2, 3}) work(0, thread, 0.3);
  EXPECT_NEAR(gain_s(), 3, 0.05);
}

TEST_F(Waste, OfAThreadThatNobodyWaitsForGainsNothing) {
  work(0, 0, 0);
  work(0, 1, 0.9);
  EXPECT_THAT(losses().findings, IsEmpty());
}

TEST_F(Waste, BesideABusierThreadGainsNothing) {
  sample(0, 0, {0, 10}, SampleState::condition);
  work(0, 1, 0);
  work(0, 2, 0.9);
  EXPECT_THAT(losses().findings, IsEmpty());
}

TEST_F(Waste, BesideABusierThreadGainsNothingThoughItsSamplesBunchAtTheEnd) {
  sample(0, 0, {0, 1.2}, SampleState::condition);
  sample(0, 1, {0, 1.2}, SampleState::running);
  sample(0, 2, {0, 1.2}, SampleState::running, kBusywork);
  sample(0, 2, {1, 1.2}, SampleState::running, kBusywork);
  result_.wall_s = 1.2;
  EXPECT_LT(gain_s(), 0.02);
}

TEST_F(Waste, BesideAThreadThatWaitsForACoreGainsNothing) {
  sample(0, 0, {0, 10}, SampleState::condition);
  sample(0, 1, {0, 10}, SampleState::running, 0, 0.6);
  work(0, 2, 0.9);
  result_.samples.ranks[0].threads = {{1, {.wall_per_cpu = 1 / 0.6}}, {2, {}}};
  EXPECT_THAT(losses().findings, IsEmpty());
}

TEST_F(Waste, OfAPollerIsNoneWhileItsWorkerWaitsForACore) {
  sample(0, 0, {0, 10}, SampleState::timer, kNapping);
  sample(0, 1, {0, 5}, SampleState::running, 0, 0.4);
  sample(0, 1, {5, 10}, SampleState::running);
  result_.samples.ranks[0].threads = {{1, {.wall_per_cpu = 1 / 0.7}}};
  EXPECT_THAT(losses().findings, IsEmpty());
}

TEST_F(Waste, ForAnUnfairLockGainsAllOfTheLastThreadsWaiting) {
  sample(0, 0, {0, 10}, SampleState::condition);
  sample(0, 1, {0, 5}, SampleState::running);
  sample(0, 2, {0, 5}, SampleState::lock, kQueueing);
  sample(0, 2, {5, 10}, SampleState::running);
  EXPECT_NEAR(gain_s(), 5, 0.05);
}

TEST_F(Waste, ForALockGainsOnlyIfTheLastThreadMayHaveWaitedToo) {
  sample(0, 0, {0, 10}, SampleState::condition);
  sample(0, 1, {0, 10}, SampleState::lock, kQueueing, 0.5);
  sample(0, 1, {0, 10}, SampleState::running, 0, 0.5, 0.5);
  sample(0, 2, {0, 10}, SampleState::running, 0, 0.5, 0.5);
  EXPECT_THAT(losses().findings, IsEmpty());

  result_.samples.ranks[0].threads = {{2, {.unmet_sleep_s = 5}}};
  EXPECT_NEAR(gain_s(), 5, 0.05);
}

TEST_F(Waste, ForALockGainsNoMoreThanTheCoresAllow) {
  sample(0, 0, {0, 10}, SampleState::condition);
  for (uint16_t thread = 1; thread <= 10; ++thread) {
    sample(0, thread, {0, 10}, SampleState::lock, kQueueing, 0.9);
    sample(0, thread, {0, 10}, SampleState::running, 0, 0.1, 0.9);
  }
  EXPECT_NEAR(gain_s(), 7.5, 0.05);
  EXPECT_NEAR(losses().findings[0].at_most_s, 9, 0.05);
}

TEST_F(Waste, OfAPollerIsOnlyItsSleepBeyondTheWork) {
  sample(0, 0, {0, 10}, SampleState::timer, kNapping);
  sample(0, 1, {0, 10}, SampleState::running, 0, 0.6);
  EXPECT_NEAR(gain_s(), 4, 0.05);
}

TEST_F(Waste, OfAllRanksAtOnceIsTheirMean) {
  for (const int rank : {0, 1}) work(rank, 0, 0.2);
  paths_[0] = {{0, 0, 10}};
  EXPECT_NEAR(gain_s(), 2, 0.01);
  EXPECT_FALSE(losses().findings[0].is_in_turn);
}

TEST_F(Waste, OfRanksInTurnIsTheirSumAndNoStragglingBesides) {
  for (const int rank : {0, 1}) {
    work(rank, 0, 0.2, 0.5 * rank);
    result_.ranks[rank].time.communication_s = 2;
  }
  for (int half = 0; half < 200; ++half)
    paths_[0].push_back({half % 2, half * 0.05, half * 0.05 + 0.05});
  result_.findings = {{.kind = "stragglers", .ranks = {0, 1}, .lost_s = 2.1}};
  const std::vector<Finding> findings = losses().findings;
  ASSERT_EQ(findings.size(), 1U);
  EXPECT_EQ(findings[0].kind, "busywork");
  EXPECT_NEAR(findings[0].lost_s, 4, 0.01);
  EXPECT_TRUE(findings[0].is_in_turn);
}

TEST_F(Waste, OfARankWithSlackGainsNothing) {
  work(0, 0, 0);
  work(1, 0, 0.4);
  paths_[0] = {{0, 0, 10}};
  EXPECT_THAT(losses().findings, IsEmpty());
}

TEST_F(Waste, ThatCameAndWentNamesItsIncident) {
  sample(0, 0, {0, 4}, SampleState::running);
  sample(0, 0, {4, 6}, SampleState::running, kBusywork);
  sample(0, 0, {6, 10}, SampleState::running);
  result_.incidents = {{.start_s = 4, .end_s = 6, .ranks = {0}, .lost_s = 1.9}};
  const Losses found = losses();
  EXPECT_THAT(found.findings, IsEmpty());
  ASSERT_EQ(found.incidents.size(), 1U);
  EXPECT_EQ(found.incidents[0].cause, Cause::gc);
  EXPECT_EQ(found.incidents[0].breakdown.of(Cause::gc), 1.9);
}

TEST_F(Waste, ThatIsSteadyLeavesAnotherIncidentAlone) {
  work(0, 0, 0.6);
  result_.incidents = {{.start_s = 4, .end_s = 6, .ranks = {0}, .lost_s = 0.5}};
  EXPECT_EQ(losses().incidents.at(0).cause, Cause::unexplained);
  EXPECT_NEAR(gain_s(), 6, 0.01);
}

TEST_F(Waste, ThatFillsASlowDisksIncidentLeavesItOnlyItsExcess) {
  sample(0, 0, {0, 10}, SampleState::running, kWriting, 0.9);
  sample(0, 0, {0, 10}, SampleState::running, 0, 0.1, 0.9);
  result_.incidents = {{.start_s = 0, .end_s = 9, .ranks = {0}, .cause = Cause::io, .lost_s = 0.5}};
  const Losses found = losses();
  ASSERT_EQ(found.incidents.size(), 1U);
  EXPECT_NEAR(found.incidents[0].lost_s + gain_s(), 9, 0.01);
}

TEST(KernelTime, GoesToFaultsAndSystemCallsOnlyAsFarAsTheyCanHaveTakenIt) {
  const auto parts = [](const KernelSigns& signs) {
    const KernelShares shares = share_kernel_time(signs);
    return std::vector{std::lround(100 * shares.faults_s), std::lround(100 * shares.system_calls_s),
                       std::lround(100 * shares.unknown_s)};
  };
  EXPECT_THAT(parts({.kernel_s = 1, .faults = 1e6}), ElementsAre(100, 0, 0));
  EXPECT_THAT(parts({.kernel_s = 1, .faults = 2e4, .returns_s = 0.1}), ElementsAre(10, 90, 0));
  EXPECT_THAT(parts({.kernel_s = 4, .returns_s = 0.02}), ElementsAre(0, 100, 300));
}

/// Ten seconds on a core, with so many writes in each tenth before and after second 6.
std::vector<Look> printing(float before, float after) {
  std::vector<Look> looks(100);
  for (size_t i = 0; i < looks.size(); ++i) {
    looks[i].start_s = 0.1 * i;
    looks[i].end_s = 0.1 * (i + 1);
    looks[i].cpu_s = 0.1F;
    looks[i].writes = i < 60 ? before : after;
  }
  return looks;
}

/// Their functions come in turn from one list before second 6, and from another after it.
std::vector<FunctionSeen> running(const std::vector<uint64_t>& before,
                                  const std::vector<uint64_t>& after) {
  std::vector<FunctionSeen> samples;
  for (size_t i = 0; i < 1000; ++i) {
    const std::vector<uint64_t>& turns = i < 600 ? before : after;
    samples.push_back({0.01F * i, turns[i % turns.size()]});
  }
  return samples;
}

TEST(Rhythm, ShowsWhenTheSameCodeTurnsSlow) {
  const std::optional<Slowing> found = find_slowing(printing(30, 10), running({1}, {1}), 1.5);
  ASSERT_TRUE(found);
  EXPECT_NEAR(found->start_s, 6, 0.2);
  EXPECT_NEAR(found->factor, 3, 0.2);
}

TEST(Rhythm, OfAnotherPhaseIsNoSlowing) {
  EXPECT_FALSE(find_slowing(printing(30, 10), running({1}, {2}), 1.5));
  EXPECT_FALSE(find_slowing(printing(30, 30), running({1}, {1}), 1.5));
  EXPECT_FALSE(find_slowing({}, running({1, 2}, {1, 1, 1, 1, 1, 3}), 1.5));
}

TEST(Rhythm, IsKeptByTheOtherFunctionsWhereNothingIsPrinted) {
  const std::optional<Slowing> found = find_slowing({}, running({1, 2}, {1, 1, 1, 1, 1, 2}), 1.5);
  ASSERT_TRUE(found);
  EXPECT_NEAR(found->start_s, 6, 0.2);
  EXPECT_NEAR(found->factor, 3, 0.3);
}

}  // namespace
}  // namespace lagline::analysis
