// Which samples are which kind of waste, and how often a phase ran.
#include "analysis/domains/samples/waste/kinds.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "analysis/domains/samples/phase_runs.h"
#include "analysis/domains/samples/waste/tell.h"

namespace lagline::analysis {
namespace {

using testing::HasSubstr;

Frame own(std::string function) { return {std::move(function), "solver.c", 7, "solver"}; }
Frame libc(std::string function) {
  return {.function = std::move(function), .module = "libc.so.6"};
}

/// One process of ten seconds on two cores.
class Kinds : public testing::Test {
 protected:
  Kinds() {
    result_.wall_s = 10;
    result_.ranks.resize(1);
    result_.threads = {{.affinity = "0-1"}, {.thread = 1, .affinity = "0-1"}};
    result_.samples.ranks.push_back({.calls = {{}, {"MPI_Wtime", 11}}, .pid = 1});
  }

  /// Both threads have this stack for a share of the time.
  void add(double share, const std::vector<Frame>& path, SampleState state = SampleState::running,
           uint8_t flags = 0) {
    CallTree& tree = result_.samples.tree;
    std::vector<SeenFrame> stack;
    uint32_t node = 0;
    for (const Frame& frame : path) {
      node = tree.add_child(node, tree.add_entry(frame, FrameKind::code));
      stack.push_back({frame.function, frame.file, frame.module});
    }
    std::vector<KeptSample>& kept = result_.samples.ranks[0].kept;
    for (int i = 0; i < 200; ++i) {
      kept.push_back({0.05F * i, static_cast<float>(0.1 * share), tree.add_state(node, state),
                      static_cast<uint16_t>(i % 2), 1, false, flags, state});
      mark_waste(kept.back(), nullptr, marks_of(stack));
    }
    std::ranges::stable_sort(kept, {}, &KeptSample::time_s);
  }

  std::vector<Finding> findings() const { return with_waste(result_, {}, waste_rules()).findings; }

  Result result_;
};

TEST_F(Kinds, ALockInsideTheCLibraryIsNamedByTheFunctionThatWasCalled) {
  add(0.4, {own("simulate")});
  add(0.2, {own("simulate"), libc("rand"), libc("random")});
  add(0.3, {own("simulate"), libc("rand"), libc("random"), libc("__lll_lock_wake_private")},
      SampleState::kernel, SampleFlag::kAtSystemCall);
  add(0.1, {own("simulate"), libc("rand"), libc("random"), libc("__lll_lock_wait_private")},
      SampleState::lock);
  const std::vector<Finding> found = findings();
  ASSERT_EQ(found.size(), 1U);
  EXPECT_THAT(found[0].evidence, HasSubstr("the lock inside rand"));
  EXPECT_THAT(found[0].advice, HasSubstr("will differ"));
  EXPECT_EQ(found[0].where.function, "simulate");
  EXPECT_NEAR(found[0].lost_s, 6, 0.1);
}

TEST_F(Kinds, TheWaitOfAConditionForItsMutexIsNoLock) {
  add(0.5, {own("consume")});
  add(0.5, {own("consume"), libc("pthread_cond_wait"), libc("__lll_lock_wait")}, SampleState::lock);
  EXPECT_THAT(findings(), testing::IsEmpty());
}

TEST_F(Kinds, TextThatFeedsNoFileIsTheProgramsWork) {
  add(0.3, {own("make_key")});
  add(0.7, {own("make_key"), libc("snprintf")});
  EXPECT_THAT(findings(), testing::IsEmpty());
  FileFamily& file = result_.io.families.emplace_back(FileFamily{{.path = "keys.txt"}});
  file.use.sums.kinds[static_cast<size_t>(IoKind::write)] = {1000, 100'000'000, 0.05};
  EXPECT_THAT(findings().at(0).evidence, HasSubstr("100 MB went to keys.txt"));
}

TEST_F(Kinds, APhaseRanAsOftenAsTheCallsAroundItUnlessThosePassesDiffer) {
  add(0.6, {own("main"), own("forces")});
  result_.sites = {{.key = 11}};
  const auto passes = [](double deviation) {
    return Fragments{.count = 500,
                     .time_s = 10,
                     .sampled = 500,
                     .sampled_s = 10,
                     .sampled_s2 = 500 * 0.02 * 0.02 * (1 + deviation * deviation)};
  };
  result_.edges = {{.gaps = passes(0.05), .spread = {.ranks = 1}}};
  EXPECT_EQ(runs_of(own("forces"), result_), 500);
  result_.edges[0].gaps = passes(1);
  EXPECT_EQ(runs_of(own("forces"), result_), std::nullopt);
}

}  // namespace
}  // namespace lagline::analysis
