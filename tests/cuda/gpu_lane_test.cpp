// What a GPU's slices and witnesses make of its lane, and how kernels are matched by name.
#include <gtest/gtest.h>

#include "analysis/domains/gpu/gpu_timeline.h"
#include "probes/cuda/nvidia/kernel_names.h"

namespace lagline::analysis {
namespace {

/// One class, in slices of 0.1 s.
struct Moment {
  double kernel_s = 1e-3;
  double gap_s = 1e-6;
  double idle_share = 0;
  GpuReading reading = {.clock_mhz = 1980, .neighbours = 0};
};

Activity lane_of(size_t slices, const std::function<Moment(size_t)>& moment_at) {
  GpuTimeline timeline;
  for (size_t i = 0; i < slices; ++i) {
    Moment moment = moment_at(i);
    const double begin_s = 0.1 * i;
    const double count = 0.1 * (1 - moment.idle_share) / (moment.kernel_s + moment.gap_s);
    const double busy_s = count * moment.kernel_s;
    const double queued_s = count * moment.gap_s;
    timeline.add_slice({begin_s, begin_s + 0.1, busy_s, queued_s, 0.1 * moment.idle_share});
    timeline.add_row(
        {1, static_cast<float>(count), static_cast<float>(busy_s), static_cast<float>(queued_s)});
    moment.reading.time_s = begin_s + 0.05;
    timeline.add_reading(moment.reading);
  }
  EXPECT_LE(timeline.intervals().size(), 16384);
  Lane lane{.bin_s = 0.1, .bins = std::vector<Bin>(slices)};
  const auto place_of = [](uint32_t) { return 1; };
  fill_gpu_lane(timeline, {{}, {.mean_s = 1e-3, .timed = 1000}}, place_of, lane);
  return lane.total();
}

/// The run is 10 s, and `disturbed` holds from 4 to 6 s.
Activity lane_with(const Moment& quiet, const Moment& disturbed) {
  return lane_of(100, [&](size_t i) { return i >= 40 && i < 60 ? disturbed : quiet; });
}

const GpuReading kNeighbour{.clock_mhz = 1980, .neighbours = 1};

TEST(GpuLane, ANeighbourStretchesLongKernels) {
  const Activity lane = lane_with({}, {.kernel_s = 2e-3, .reading = kNeighbour});
  EXPECT_NEAR(lane.excess_s.of(Cause::gpu_shared), 1, 0.01);
  EXPECT_NEAR(lane.excess_s.of(Cause::unexplained), 0, 0.01);
}

TEST(GpuLane, ANeighbourLeavesGapsBetweenShortKernels) {
  const Activity lane =
      lane_with({.kernel_s = 19e-6}, {.kernel_s = 19e-6, .gap_s = 21e-6, .reading = kNeighbour});
  EXPECT_NEAR(lane.excess_s.of(Cause::gpu_shared), 1, 0.01);
}

TEST(GpuLane, AnIdleNeighbourIsNoCause) {
  const GpuReading idle{.clock_mhz = 1980, .neighbours = 1, .neighbour_percent = 0};
  const Activity lane = lane_with({.reading = idle}, {.kernel_s = 2e-3, .reading = idle});
  EXPECT_EQ(lane.excess_s.of(Cause::gpu_shared), 0);
  EXPECT_NEAR(lane.excess_s.of(Cause::unexplained), 1, 0.01);
}

TEST(GpuLane, ALowerClockExplainsOnlyItsShare) {
  const GpuReading capped{.clock_mhz = 1485, .throttle = format::kPowerCap, .neighbours = 0};
  const Activity lane = lane_with({}, {.kernel_s = 2e-3, .reading = capped});
  EXPECT_NEAR(lane.excess_s.of(Cause::gpu_throttled), 0.5, 0.01);
  EXPECT_NEAR(lane.excess_s.of(Cause::unexplained), 0.5, 0.01);
}

TEST(GpuLane, AStarvedGpuOnlyWaits) {
  const Activity lane =
      lane_with({.kernel_s = 5e-6}, {.kernel_s = 5e-6, .gap_s = 6e-6, .idle_share = 0.9});
  EXPECT_NEAR(lane.total_excess_s(), 0, 0.001);
  EXPECT_GT(lane.wait_s, 1.8);
}

TEST(GpuLane, AKernelThatDoesDifferentWorkByTurnsHasNoExcess) {
  const Activity lane = lane_of(100, [](size_t i) { return Moment{i % 5 < 3 ? 1e-3 : 3e-3}; });
  EXPECT_NEAR(lane.total_excess_s(), 0, 0.001);
  EXPECT_EQ(lane.measured_s, 0);
}

TEST(GpuLane, ALongRunIsJoinedIntoFewerIntervals) {
  const Activity lane = lane_of(50'000, [](size_t i) {
    return i >= 40'000 && i < 41'000 ? Moment{.kernel_s = 2e-3, .reading = kNeighbour} : Moment{};
  });
  EXPECT_NEAR(lane.excess_s.of(Cause::gpu_shared), 50, 1);
}

TEST(KernelNames, MatchWholeIdentifiersInOrder) {
  using nvidia::symbol_has_name;
  EXPECT_TRUE(symbol_has_name("plain", "plain"));
  EXPECT_TRUE(symbol_has_name("_ZN3ns25saxpyEPf", "saxpy"));
  EXPECT_TRUE(symbol_has_name("_ZN3ns25saxpyEPf", "ns2::saxpy"));
  EXPECT_TRUE(symbol_has_name("_Z6launchILi4E7FunctorEvT0_", "Functor"));
  EXPECT_TRUE(symbol_has_name("_Z6launchIS1_5OtherEv", "Other"));
  EXPECT_TRUE(symbol_has_name("_ZN3app5EulerEv", "Euler"));
  EXPECT_FALSE(symbol_has_name("_ZN3ns25saxpyEPf", "saxpy::ns2"));
  EXPECT_FALSE(symbol_has_name("_Z15saxpy_and_scalePf", "saxpy"));
  EXPECT_FALSE(symbol_has_name("plainer", "plain"));
  EXPECT_FALSE(symbol_has_name("_Z99999999999999999999999x", "x"));
}

}  // namespace
}  // namespace lagline::analysis
