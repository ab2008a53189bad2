// How the first line of a report ends.
#include "views/verdict.h"

#include <gtest/gtest.h>

namespace lagline::views {
namespace {

std::string judgement_of_ten_seconds(const std::vector<double>& gains_s) {
  analysis::Result result;
  result.wall_s = 10;
  for (const double gain_s : gains_s) result.findings.push_back({.lost_s = gain_s});
  return judgement_text(result);
}

TEST(Verdict, WhatIsLeftIsTheRunLessItsGains) {
  EXPECT_EQ(judgement_of_ten_seconds({5, 3}), "; about 2.0 s with these put right");
}

TEST(Verdict, GainsThatOverlapPromiseNoRunOfNoLength) {
  EXPECT_EQ(judgement_of_ten_seconds({7, 6}), ", most of it lost to these");
  EXPECT_EQ(judgement_of_ten_seconds({10}), ", most of it lost to this");
}

}  // namespace
}  // namespace lagline::views
