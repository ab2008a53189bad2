// CPU time that no watched thread explains, look by look.
#include "observer/unwatched_meter.h"

#include <gtest/gtest.h>

namespace lagline::observer {
namespace {

constexpr int64_t kMillisecond = 1'000'000;

/// A host with one CPU, which is idle for a share of the time. Its ticks are nanoseconds.
class Unwatched : public testing::Test {
 protected:
  std::optional<format::UnwatchedWork> look(int64_t cpu_ms, double idle_share = 1) {
    now_.ticks += 100 * kMillisecond;
    now_.unseen_ns += cpu_ms * kMillisecond;
    const auto idle_ns =
        now_.host->idle_ns[0] + static_cast<int64_t>(idle_share * 100 * kMillisecond);
    now_.host =
        std::make_shared<StealWitness::Totals>(StealWitness::Totals{now_.ticks, {0}, {idle_ns}});
    cpu_set_t cpus{};
    CPU_SET(0, &cpus);
    return meter_.look(now_, cpus);
  }

  UnwatchedMeter::Reading now_{
      .host = std::make_shared<StealWitness::Totals>(StealWitness::Totals{0, {0}, {0}})};
  UnwatchedMeter meter_{now_};
};

TEST_F(Unwatched, ATrickleIsToldOverAllOfItsTime) {
  for (int i = 0; i < 4; ++i) EXPECT_FALSE(look(4));
  const format::UnwatchedWork work = look(4).value_or(format::UnwatchedWork{});
  EXPECT_EQ(work.end - work.begin, 500 * kMillisecond);
  EXPECT_EQ(work.cpu_ns, 20 * kMillisecond);
  EXPECT_TRUE(work.had_idle_core);
}

TEST_F(Unwatched, ABurstIsToldForItsOwnLook) {
  for (int i = 0; i < 10; ++i) EXPECT_FALSE(look(1));
  const format::UnwatchedWork work = look(50, 0.1).value_or(format::UnwatchedWork{});
  EXPECT_EQ(work.end - work.begin, 100 * kMillisecond);
  EXPECT_FALSE(work.had_idle_core);
}

}  // namespace
}  // namespace lagline::observer
