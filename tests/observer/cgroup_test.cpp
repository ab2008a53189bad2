#include <gtest/gtest.h>

#include "observer/host_witnesses.h"

namespace lagline::observer {
namespace {

TEST(Throttling, IsReadFromBothVersionsOfCgroups) {
  EXPECT_EQ(throttled_ns_in("nr_periods 9\nnr_throttled 4\nthrottled_time 123456789\n"), 123456789);
  EXPECT_EQ(throttled_ns_in("usage_usec 70\nnr_periods 9\nnr_throttled 4\nthrottled_usec 2500\n"),
            2'500'000);
  EXPECT_EQ(throttled_ns_in("usage_usec 70\nuser_usec 60\nsystem_usec 10\n"), -1);
}

}  // namespace
}  // namespace lagline::observer
