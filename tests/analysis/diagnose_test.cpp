// The pieces of the diagnosis: numbers in, a verdict out.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <deque>

#include "analysis/analyse.h"
#include "analysis/diagnose/even_work.h"
#include "analysis/diagnose/hold_up.h"
#include "analysis/diagnose/incidents.h"
#include "analysis/diagnose/rare_code.h"
#include "analysis/diagnose/spinning.h"
#include "analysis/reduce/causes/causes.h"
#include "analysis/reduce/scan.h"
#include "simulator/simulator.h"

namespace lagline::analysis {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr float kTenthS = 0.1F;

/// Ten seconds of work with a baseline, which nothing disturbs.
Track quiet_track() {
  Track track{.lane = {.bin_s = kTenthS, .bins = std::vector<Bin>(100)}, .witnessed = true};
  for (Bin& bin : track.lane.bins) bin.span_s = bin.work_s = bin.measured_s = bin.sized_s = kTenthS;
  return track;
}

/// In these bins, a share of the time goes to the cause, or else to waiting.
void slow_down(Track& track, size_t from, size_t to, float share, std::optional<Cause> cause) {
  for (Bin& bin : std::span(track.lane.bins).subspan(from, to - from)) {
    bin.work_s = bin.measured_s = bin.sized_s = (1 - share) * kTenthS;
    (cause ? bin.excess_s.of(*cause) : bin.wait_s) = share * kTenthS;
  }
}

TEST(Statistics, TheRichestStretchBridgesASmallDipOnly) {
  const std::vector<double> values = {1, -5, 2, -1, 3, -9, 3};
  const auto value = [&](size_t index) { return values[index]; };
  EXPECT_EQ(richest_stretch(0, values.size(), value), std::pair(size_t{2}, size_t{5}));
  EXPECT_EQ(richest_stretch(1, 2, value), std::pair(size_t{1}, size_t{1}));
}

TEST(Statistics, AWeightedQuantileCountsEachValueByItsWeight) {
  std::vector<Weighted> values = {{30, 1}, {10, 8}, {20, 1}};
  EXPECT_EQ(weighted_quantile(values, 0.75), 10);
  EXPECT_EQ(weighted_quantile(values, 0.85), 20);
}

std::vector<float> wavering(size_t count) {
  std::vector<float> series(count);
  for (size_t i = 0; i < count; ++i)
    series[i] = 0.02F * static_cast<float>(static_cast<int>(i * 7 % 5) - 2);
  return series;
}

TEST(Surplus, NoiseAndStallsAreNone) {
  std::vector<float> series = wavering(60);
  series[10] = series[11] = series[40] = 2;
  const Surplus surplus = fit_surplus(series);
  for (const size_t window : {0, 10, 40}) EXPECT_EQ(surplus.at(window), 0);
}

TEST(Surplus, ASeriesThatNeverChangesIsOneLevel) {
  for (const float level : {0.1F, 0.3F, 0.7F, 1.1F}) {
    const Surplus surplus = fit_surplus(std::vector<float>(60, level));
    for (const size_t window : {0, 30, 59}) EXPECT_FLOAT_EQ(surplus.at(window), level);
  }
}

TEST(Surplus, AStepHasItsOnsetAndLevel) {
  std::vector<float> series = wavering(60);
  for (size_t i = 25; i < series.size(); ++i) series[i] += 0.3F;
  series[5] = NAN;
  const Surplus surplus = fit_surplus(series);
  EXPECT_EQ(surplus.at(24), 0);
  EXPECT_NEAR(surplus.at(25), 0.3, 0.02);
  EXPECT_NEAR(surplus.at(59), 0.3, 0.02);
}

TEST(Scan, FindsASpellsEdgesWithinTheirBins) {
  Track track = quiet_track();
  slow_down(track, 30, 50, 0.5F, Cause::preempted);
  slow_down(track, 29, 30, 0.25F, Cause::preempted);
  const std::vector<Stretch> found = scan_for(track.lane, Cause::preempted);
  ASSERT_EQ(found.size(), 1U);
  EXPECT_NEAR(found[0].start_s, 2.95, 0.01);
  EXPECT_NEAR(found[0].end_s, 5, 0.01);
  EXPECT_NEAR(found[0].excess_s, 1.025, 0.01);
}

TEST(Scan, WhatNoWitnessSawMustLast) {
  Track track = quiet_track();
  slow_down(track, 30, 33, 0.4F, Cause::unexplained);
  slow_down(track, 60, 63, 0.4F, Cause::blocked);
  EXPECT_EQ(scan_for(track.lane, Cause::unexplained).size(), 0U);
  EXPECT_EQ(scan_for(track.lane, Cause::blocked).size(), 1U);
}

TEST(Witnesses, TakeInTurnAndNoMoreThanThereIs) {
  Track track = quiet_track();
  track.quiet_probe_ns = 500;
  slow_down(track, 10, 11, 0.5F, Cause::unexplained);
  Bin& bin = track.lane.bins[10];
  bin.steal_s = 0.03F;
  for (Bin& each : track.lane.bins) each.probes = 1, each.probe_ns = 500;
  bin.probe_ns = 5000;
  hear_witnesses(track, {});
  EXPECT_NEAR(bin.excess_s.of(Cause::preempted), 0.03, 1e-6);
  EXPECT_NEAR(bin.excess_s.of(Cause::slow_core), 0.02, 1e-6);
  EXPECT_NEAR(track.lane.total().total_excess_s(), 0.05, 1e-6);
}

class Launch : public testing::Test {
 protected:
  /// Each has a main thread, and then lanes of these kinds.
  void add_ranks(int count, const std::vector<Lane::Kind>& others = {}) {
    for (int rank = 0; rank < count; ++rank) {
      Process& process = processes_.emplace_back();
      process.rank = {.rank = rank, .host = "host" + std::to_string(rank), .wall_s = 10};
      process.domains = 1U << static_cast<int>(Domain::mpi);
      process.tracks.push_back(quiet_track());
      process.tracks[0].main = true;
      for (const Lane::Kind kind : others) {
        Track& track = process.tracks.emplace_back(quiet_track());
        track.lane.kind = kind;
        track.lane.name = kind == Lane::Kind::gpu ? "GPU 0" : "thread 1";
        track.thread = kind == Lane::Kind::thread ? 1 : 0;
      }
      step_.processes.push_back(&process);
      for (Track& track : process.tracks) {
        track.rank = &process.rank;
        step_.tracks.push_back(&track);
      }
    }
  }

  Track& track(int rank, size_t lane = 0) { return processes_[rank].tracks[lane]; }

  /// That lane is slow, and all others wait for it.
  void hold_up(Track& culprit, size_t from, size_t to, Cause cause) {
    for (Track* each : step_.tracks)
      slow_down(*each, from, to, 0.4F, each == &culprit ? std::optional(cause) : std::nullopt);
  }

  Result diagnose() {
    Result result;
    find_variance(step_, result);
    return result;
  }

  format::SymbolTable symbols_;
  Places places_{symbols_};
  std::deque<Process> processes_;
  Step step_{.places = places_, .bin_s = kTenthS, .bins = 100, .least_cost_s = 0.1};
};

class LaneThatTurnsSlow : public Launch, public testing::WithParamInterface<Lane::Kind> {};

TEST_P(LaneThatTurnsSlow, IsAnIncidentToTheEnd) {
  add_ranks(4, {GetParam()});
  hold_up(track(2, 1), 40, 100, Cause::unexplained);
  const Result result = diagnose();
  ASSERT_EQ(result.incidents.size(), 1U);
  const Incident& incident = result.incidents[0];
  EXPECT_THAT(incident.ranks, ElementsAre(2));
  EXPECT_THAT(incident.lanes, ElementsAre(track(2, 1).lane.name));
  EXPECT_NEAR(incident.start_s, 4, 0.1);
  EXPECT_NEAR(incident.lost_s, 2.4, 0.2);
}

INSTANTIATE_TEST_SUITE_P(, LaneThatTurnsSlow, testing::Values(Lane::Kind::thread, Lane::Kind::gpu));

TEST_F(Launch, AllGpusOfFiftyRanksThatSlowAlikeAreComparedWithEachOther) {
  add_ranks(50, {Lane::Kind::gpu, Lane::Kind::thread});
  for (int rank = 0; rank < 50; ++rank) {
    slow_down(track(rank, 1), 40, 55, 0.4F, Cause::unexplained);
    slow_down(track(rank), 40, 55, 0.4F, std::nullopt);
  }
  const Result result = diagnose();
  ASSERT_EQ(result.incidents.size(), 1U);
  EXPECT_EQ(result.incidents[0].cause, Cause::more_work);
  EXPECT_EQ(result.incidents[0].ranks.size(), 50U);
}

TEST_F(Launch, NoWitnessDoesNotClearTheMachine) {
  add_ranks(1);
  hold_up(track(0), 50, 100, Cause::unexplained);
  const Result result = diagnose();
  ASSERT_EQ(result.incidents.size(), 1U);
  EXPECT_THAT(result.incidents[0].advice, HasSubstr("memory bandwidth would look the same"));
}

TEST_F(Launch, RareSleepBecomesExcessOnce) {
  add_ranks(3);
  Bin& bin = track(1).lane.bins[50];
  bin.measured_s = 0;
  bin.rare_sleep_s = 0.06F;
  judge_rare_code(step_);
  // What is left of its work is on the core, and a witness can still have all of that.
  take_from_unmeasured(bin, Cause::page_faults, 0.02);
  EXPECT_NEAR(bin.excess_s.of(Cause::blocked), 0.06, 1e-6);
  EXPECT_NEAR(bin.excess_s.of(Cause::page_faults), 0.02, 1e-6);
  EXPECT_NEAR(bin.work_s, 0.02, 1e-6);
}

TEST(TheAccount, HasEachSecondOnce) {
  Result result;
  result.wall_s = 20;
  result.incidents = {{.cause = Cause::preempted, .lost_s = 2},
                      {.cause = Cause::network, .lost_s = 1}};
  result.findings = {{.kind = "stragglers", .lost_s = 3}, {.kind = "start-up", .lost_s = 1}};
  const Account account = account_of(
      result, {.work_spans_s = {{2, 9}, {10, 19.5}}, .transfer_s = 1.5, .unexplained_s = 0.25});
  EXPECT_EQ(account.start_up_s, 3);
  EXPECT_EQ(account.finish_s, 0.5);
  EXPECT_EQ(account.transfer_s, 0.5);
  EXPECT_EQ(account.losses.size(), 3U);
  EXPECT_EQ(account.work_s, 9.75);
}

/// Of a second's delay among fourteen, whose others all did this.
double lost_beside_s(const Fellow& others) {
  return HoldUp{1, 1.0 / 14, 14, std::vector<float>(13, felt_s(others, 1))}.lost_s();
}

TEST(HoldUp, CostsAllOfTheDelayWhereTheOthersKeepStep) {
  EXPECT_NEAR(lost_beside_s({.waited_s = 1}), 1, 1e-6);
  EXPECT_NEAR(lost_beside_s({.waited_s = 0.7, .own_s = 0.3}), 1, 1e-6);
  EXPECT_NEAR(lost_beside_s({.own_s = 1.5}), 1, 1e-6);
}

TEST(HoldUp, CostsOneMembersPartWhereNobodyWaits) {
  EXPECT_NEAR(lost_beside_s({}), 1.0 / 14, 1e-6);
  EXPECT_LT(lost_beside_s({.own_s = 0.3}), 0.12);
}

TEST(HoldUp, IsNotWhatTheNoisiestFellowFelt) {
  HoldUp pool{1, 1.0 / 14, 14, std::vector<float>(13)};
  pool.felt_s[5] = 0.8F;
  EXPECT_NEAR(pool.lost_s(), 1.0 / 14, 1e-6);
}

TEST(WideBins, DoNotBlurABriefHog) {
  const auto folder =
      std::filesystem::temp_directory_path() / ("lagline-wide-" + std::to_string(getpid()));
  simulator::simulate(
      simulator::parse_job({"ranks=4", "seconds=500", "step=0.1", "hog=2:301.3:303.3:0.45"}),
      folder);
  const Result result =
      analyse(format::open_run(folder), {.bin_bytes = size_t{4} * 64 * sizeof(Bin)});
  std::filesystem::remove_all(folder);
  EXPECT_NEAR(result.heat_map.bin_s, 12.8, 0.01);
  ASSERT_EQ(result.incidents.size(), 1U);
  EXPECT_THAT(result.incidents[0].ranks, ElementsAre(2));
  EXPECT_NEAR(result.incidents[0].start_s, 301.3, 0.2);
  EXPECT_NEAR(result.incidents[0].end_s, 303.3, 0.2);
  EXPECT_NEAR(result.incidents[0].lost_s, 0.9, 0.15);
}

Process spinning_process(const std::vector<double>& spinning_s) {
  Process process;
  process.rank.wall_s = 10;
  for (const double time_s : spinning_s) {
    Thread& thread = process.threads.emplace_back();
    thread.thread = process.threads.size() - 1;
    thread.time.compute_s = 10 - time_s;
    thread.spinning_s = time_s;
  }
  return process;
}

TEST(Spinning, IsChargedToTheThreadThatWorksMeanwhile) {
  const Spinning found = charge_spinning(spinning_process({6, 1}), 0, 0.4);
  ASSERT_TRUE(found.finding);
  EXPECT_EQ(found.finding->threads, std::vector{1});
  EXPECT_DOUBLE_EQ(found.finding->lost_s, 2.5);
  EXPECT_DOUBLE_EQ(found.unexplained_s, 1);
}

TEST(Spinning, ThatAnIncidentExplainsOrOfAnIdleThreadIsNoFinding) {
  EXPECT_FALSE(charge_spinning(spinning_process({2, 0}), 2, 0.4).finding);
  EXPECT_FALSE(charge_spinning(spinning_process({0, 9.9}), 0, 0.4).finding);
}

}  // namespace
}  // namespace lagline::analysis
