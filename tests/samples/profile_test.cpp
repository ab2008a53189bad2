// Small tables of stacks in; phases and places out.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <sstream>

#include "analysis/domains/samples/sample_places.h"
#include "analysis/domains/samples/sample_shares.h"

namespace lagline::analysis {
namespace {

using testing::ElementsAre;

constexpr double kSampleS = 0.01;

class Profile : public testing::Test {
 protected:
  /// `path` is like "main solve libc.so.6:memcpy".
  uint32_t node_of(const std::string& path, SampleState state = SampleState::running) {
    CallTree& tree = result_.samples.tree;
    std::istringstream words(path);
    uint32_t node = 0;
    for (std::string word; words >> word;) {
      const size_t colon = word.find(':');
      const std::string module = colon == word.npos ? "solver" : word.substr(0, colon);
      const Frame frame{word.substr(colon + 1), "solver.c", 7, module};
      node = tree.add_child(
          node,
          tree.add_entry(frame, word.starts_with("MPI_") ? FrameKind::call : FrameKind::code));
    }
    return tree.add_state(node, state);
  }

  /// Gives a rank's main thread that share of a stretch of time in one stack.
  void run(int rank, double start_s, double end_s, double share, const std::string& path,
           SampleState state = SampleState::running) {
    SampleProfile& profile = result_.samples;
    profile.has_stacks = true;
    while (std::ssize(profile.ranks) <= rank) {
      profile.ranks.push_back({0, static_cast<int>(profile.ranks.size()), {{}}});
    }
    const uint32_t node = node_of(path, state);
    const int count = static_cast<int>(share * (end_s - start_s) / kSampleS);
    for (int i = 0; i < count; ++i) {
      profile.tree.add_time(node, kSampleS, kSampleS);
      const double time_s = start_s + (i + 0.5) * kSampleS / share;
      profile.ranks[rank].kept.push_back({.time_s = static_cast<float>(time_s),
                                          .weight_s = kSampleS,
                                          .node = node,
                                          .in_call = path.find("MPI_") != path.npos});
    }
  }

  std::vector<std::string> phases() {
    add_shares(result_.samples);
    std::vector<std::string> names;
    for (const TimeShare& phase : result_.samples.phases) names.push_back(phase.frame.function);
    return names;
  }

  Result result_;
};

TEST_F(Profile, PhasesAreTheFunctionsAtWhichTimeDivides) {
  run(0, 0, 10, 0.40, "main step output dump format libc.so.6:sprintf");
  run(0, 0, 10, 0.16, "main step output dump libc.so.6:fwrite");
  run(0, 0, 10, 0.30, "main step forces");
  run(0, 0, 10, 0.14, "main step MPI_Allreduce libmpi.so:progress");
  EXPECT_THAT(phases(), ElementsAre("dump", "forces", "MPI_Allreduce"));
}

TEST_F(Profile, ASleepIsAPhaseAndAHelperOfSeveralIsNone) {
  run(0, 0, 10, 0.5, "main predict multiply");
  run(0, 0, 10, 0.3, "main correct multiply");
  run(0, 0, 10, 0.2, "main libc.so.6:sleep libc.so.6:nanosleep", SampleState::timer);
  EXPECT_THAT(phases(), ElementsAre("predict", "correct", "sleep"));
}

TEST_F(Profile, CodeWithNoKnownCallerIsAPhaseOfItsOwn) {
  run(0, 0, 10, 0.3, "main assemble");
  run(0, 0, 10, 0.7, "libopenblas.so:dgemm_kernel");
  EXPECT_THAT(phases(), ElementsAre("dgemm_kernel", "assemble"));
}

TEST_F(Profile, AFunctionTwiceOnAStackCountsOnce) {
  run(0, 0, 1, 1, "main walk visit walk visit");
  phases();
  for (const HotFunction& function : result_.samples.functions) {
    EXPECT_NEAR(function.total_s.value_or(0), 1, 0.011) << function.frame.function;
  }
  EXPECT_EQ(result_.samples.functions.size(), 3);
}

TEST_F(Profile, AnIncidentLiesInTheInnermostOwnFunctionThatGrew) {
  run(0, 0, 8, 0.9, "main solve");
  run(0, 0, 8, 0.1, "main output pack libc.so.6:memcpy");
  run(0, 8, 10, 0.6, "main solve");
  run(0, 8, 10, 0.4, "main output pack libc.so.6:memcpy");
  PlaceQuery query{.ranks = {0}, .start_s = 8, .end_s = 10};
  const RefinedPlace place = refine_place(result_, query);
  EXPECT_EQ(place.where.function, "pack");
  EXPECT_EQ(place.evidence, "pack had 40% of its samples, and 10% at other times");
  ASSERT_EQ(place.where.stack.size(), 4);
  EXPECT_EQ(place.where.stack[0].function, "memcpy");

  query.slows_all_code = true;
  EXPECT_EQ(refine_place(result_, query).where.function, "solve");
}

TEST_F(Profile, WhatLastsAllAlongIsHeldAgainstTheOtherRanks) {
  for (int rank = 0; rank < 3; ++rank) run(rank, 0, 10, 0.7, "main solve");
  for (int rank = 1; rank < 3; ++rank) run(rank, 0, 10, 0.3, "main MPI_Barrier");
  for (const char* side : {"left", "right", "top"}) {
    run(0, 0, 10, 0.1, std::string("main boundary ") + side);
  }
  EXPECT_EQ(refine_place(result_, {.ranks = {0}}).where.function, "boundary");
}

TEST_F(Profile, APlaceStaysWhereTheSamplesShowNothing) {
  run(0, 0, 10, 1, "main solve");
  const PlaceQuery query{.ranks = {0}, .start_s = 5, .end_s = 5.02, .where = {.function = "main"}};
  EXPECT_EQ(refine_place(result_, query).where.function, "main");
}

TEST_F(Profile, PruningKeepsTheTimeAndGivesNoneToAnotherFunction) {
  run(0, 0, 10, 1, "main solve");
  for (int i = 0; i < 500; ++i) run(0, 0, 0.025, 1, "main rare" + std::to_string(i) + " deep");
  CallTree& tree = result_.samples.tree;
  const uint32_t solve = node_of("main solve");
  const uint32_t rare = node_of("main rare7 deep");
  const double all_s = tree.totals_s()[0];
  const std::vector<uint32_t> places = tree.prune(50);
  EXPECT_LE(tree.nodes().size(), 50);
  EXPECT_NEAR(tree.totals_s()[0], all_s, 1e-9);
  EXPECT_NEAR(tree.totals_s()[places[solve]], 10, 0.011);
  EXPECT_EQ(tree.name_at(places[rare]), kOtherFrames);
  EXPECT_EQ(tree.name_at(tree.nodes()[places[rare]].parent), "main");
}

}  // namespace
}  // namespace lagline::analysis
