// Estimates never exceed the measured time that holds them.
#include "analysis/reduce/estimates.h"

#include <gtest/gtest.h>

namespace lagline::analysis {
namespace {

using format::CellKind;

/// The region `outer` holds `inner`. Each name has the site of its own number.
class Estimates : public testing::Test {
 protected:
  static constexpr uint32_t kOuter = 1, kInner = 2, kOther = 3;
  static constexpr format::Time kEnd = 5000;

  Estimates() {
    for (const auto& [id, text] :
         {std::pair(kOuter, "outer"), std::pair(kInner, "inner"), std::pair(kOther, "other")}) {
      catalog_.names.set(id, {.id = id, .text = text});
      catalog_.sites.set(id, {.id = id, .name = id});
    }
    catalog_.regions.set(kOuter, {.id = kOuter, .name = kOuter});
    for (const uint32_t thread : {0, 1}) last_step(thread, kEnd);
  }

  void last_step(uint32_t thread, format::Time end) {
    catalog_.states.set(thread, {.thread = thread, .last_end = end});
  }
  void gaps(uint32_t region, format::Time ns, uint32_t thread = 0) {
    add({.kind = CellKind::call, .thread = thread, .region = region}, {.count = 1, .gap = ns});
  }
  uint32_t estimate(uint32_t site, uint32_t region, format::Time ns) {
    return add({.kind = CellKind::estimated, .site = site, .region = region},
               {.count = 61, .call = ns});
  }
  std::vector<format::Time> bounded(const std::vector<uint32_t>& cells) {
    bound_estimates(catalog_, kEnd);
    std::vector<format::Time> times;
    for (const uint32_t cell : cells) {
      EXPECT_EQ(catalog_.totals[cell].count, 61);
      times.push_back(catalog_.totals[cell].call);
    }
    return times;
  }

 private:
  uint32_t add(format::Cell cell, const format::Sums& total) {
    cell.id = std::max(catalog_.cells.size(), 1U);
    catalog_.cells.set(cell.id, cell);
    catalog_.totals.set(cell.id, total);
    return cell.id;
  }

  format::Catalog catalog_;
};

using Times = std::vector<format::Time>;

TEST_F(Estimates, ThoseThatFitStay) {
  gaps(0, 1000);
  EXPECT_EQ(bounded({estimate(kOuter, 0, 600), estimate(kOther, 0, 300)}), Times({600, 300}));
}

TEST_F(Estimates, ShareTheGapsOfTheirOwnThreadAndRegion) {
  gaps(0, 1000);
  gaps(0, 4000, 1);
  gaps(kOuter, 4000);
  EXPECT_EQ(bounded({estimate(kOuter, 0, 1500), estimate(kOther, 0, 500)}), Times({750, 250}));
}

TEST_F(Estimates, OneWithinAnotherHasItsTimedAndItsEstimatedPart) {
  gaps(0, 1000);
  gaps(kOuter, 24);
  const uint32_t inner = estimate(kInner, kOuter, 2048);
  EXPECT_EQ(bounded({estimate(kOuter, 0, 2000), inner}), Times({1000, 1024}));
}

TEST_F(Estimates, TheGapThatIsStillOpenCounts) {
  gaps(0, 100);
  last_step(0, kEnd - 900);
  EXPECT_EQ(bounded({estimate(kOuter, 0, 2000)}), Times({1000}));
}

}  // namespace
}  // namespace lagline::analysis
