// Clocks that staged hosts cannot have: hundreds of them, and ones that change their rate.
#include "analysis/job/clocks.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <random>

namespace lagline::analysis {
namespace {

class Cluster {
 public:
  /// How far a host's clock is ahead at a true time.
  using Ahead = std::function<double(uint32_t host, double true_s)>;

  Cluster(uint32_t hosts, double length_s, Ahead ahead)
      : length_s_(length_s), ahead_(std::move(ahead)) {
    for (uint32_t host = 0; host < hosts; ++host) {
      samples_.hosts.push_back(
          {fmt::format("n{:03}", host), static_cast<int>(host), own(host, 0), own(host, length_s)});
    }
  }

  /// Messages all through the run, which take 20 µs and more, and longer while `slow` says so.
  void connect(uint32_t from, uint32_t to, int count,
               const std::function<double(double)>& slow = {}) {
    ClockLink& link = samples_.links[std::minmax(from, to)];
    for (int i = 0; i < count; ++i) {
      const double true_s = (i + 0.5) * length_s_ / count;
      const double flight_s = 20e-6 + delay_(random_) + (slow ? slow(true_s) : 0);
      const double sent_s = own(from, true_s);
      const double got_s = own(to, true_s + flight_s);
      from < to ? link.ceilings.push_back({sent_s, got_s - sent_s, 1e-3})
                : link.floors.push_back({got_s, sent_s - got_s, 1e-3});
    }
  }

  /// No receiver has waited, and nothing was sent for a while.
  void pause_and_find_messages_ready(double from_s, double to_s) {
    for (auto& [hosts, link] : samples_.links) {
      const double ahead_s = own(hosts.first, from_s) - from_s;
      for (auto* points : {&link.ceilings, &link.floors}) {
        std::erase_if(*points, [&](const OffsetPoint& point) {
          return point.at_s - ahead_s > from_s && point.at_s - ahead_s < to_s;
        });
        for (OffsetPoint& point : *points) point.duration_s = 0;
      }
    }
  }

  format::RunClocks estimate() const { return estimate_clocks(samples_, "n000", length_s_); }

  double worst_miss_s(const format::RunClocks& clocks, uint32_t host) const {
    double worst_s = 0;
    for (int part = 0; part <= 50; ++part) {
      const double true_s = part * length_s_ / 50;
      worst_s = std::max(worst_s, std::abs(clocks.hosts[host].to_run(own(host, true_s)) - true_s));
    }
    return worst_s;
  }

 private:
  double own(uint32_t host, double true_s) const {
    return true_s + (host > 0 ? ahead_(host, true_s) : 0);
  }

  double length_s_;
  Ahead ahead_;
  ClockSamples samples_;
  std::mt19937 random_{1};
  std::exponential_distribution<double> delay_{1 / 100e-6};
};

double steady(uint32_t host, double true_s) {
  return std::sin(host) * 3 + std::cos(host) * 1e-4 * true_s;
}

TEST(Clocks, ATorusOfHundredsOfHostsIsWithinItsStatedError) {
  constexpr uint32_t kSide = 16;
  Cluster cluster(kSide * kSide, 60, steady);
  for (uint32_t host = 0; host < kSide * kSide; ++host) {
    for (const uint32_t next :
         {(host + kSide) % (kSide * kSide), host / kSide * kSide + (host + 1) % kSide}) {
      cluster.connect(host, next, 200);
      cluster.connect(next, host, 200);
    }
  }
  const format::RunClocks clocks = cluster.estimate();
  EXPECT_EQ(clocks.reversed, 0);
  for (uint32_t host = 1; host < kSide * kSide; ++host) {
    EXPECT_LE(cluster.worst_miss_s(clocks, host), clocks.hosts[host].error_s.value_or(0));
    EXPECT_LT(cluster.worst_miss_s(clocks, host), 50e-6);
    EXPECT_LT(clocks.hosts[host].error_s.value_or(1), 1e-3);
  }
}

TEST(Clocks, AChangingDriftIsFollowed) {
  Cluster cluster(2, 3600,
                  [](uint32_t, double true_s) { return 1 + 5e-3 * std::sin(true_s / 500); });
  cluster.connect(0, 1, 20'000);
  cluster.connect(1, 0, 20'000);
  const format::RunClocks clocks = cluster.estimate();
  EXPECT_EQ(clocks.reversed, 0);
  EXPECT_LT(cluster.worst_miss_s(clocks, 1), 30e-6);
}

TEST(Clocks, ALinkThatIsSlowOneWayBendsNothing) {
  Cluster cluster(2, 60, steady);
  cluster.connect(0, 1, 3000, [](double true_s) { return true_s > 25 ? 0.04 : 0; });
  cluster.connect(1, 0, 3000);
  EXPECT_LT(cluster.worst_miss_s(cluster.estimate(), 1), 50e-6);
}

TEST(Clocks, ARingOfOneWayLinksGivesTheDrifts) {
  Cluster cluster(4, 1, [](uint32_t host, double true_s) {
    return host + std::array{0.0, 2e-3, -1e-3, 5e-4}[host] * true_s;
  });
  for (uint32_t host = 0; host < 4; ++host) cluster.connect(host, (host + 1) % 4, 200);
  cluster.pause_and_find_messages_ready(0.4, 0.6);
  const format::RunClocks clocks = cluster.estimate();
  EXPECT_EQ(clocks.reversed, 0);
  for (uint32_t host = 1; host < 4; ++host) {
    EXPECT_LE(cluster.worst_miss_s(clocks, host), clocks.hosts[host].error_s.value_or(0));
    EXPECT_LT(cluster.worst_miss_s(clocks, host), 200e-6);
  }
}

TEST(Clocks, GoodClocksAreLeftAlone) {
  Cluster cluster(2, 10, [](uint32_t, double) { return 0; });
  cluster.connect(0, 1, 100);
  cluster.connect(1, 0, 100);
  EXPECT_LT(cluster.worst_miss_s(cluster.estimate(), 1), 1e-9);
}

TEST(Clocks, WithoutAWayBackTheErrorIsUnknownButOrderIsKept) {
  Cluster cluster(3, 10, [](uint32_t, double) { return -100; });
  cluster.connect(0, 1, 100);
  const format::RunClocks clocks = cluster.estimate();
  EXPECT_EQ(clocks.reversed, 0);
  EXPECT_FALSE(clocks.hosts[1].error_s || clocks.hosts[2].error_s);
  EXPECT_EQ(clocks.hosts[1].reason, "the sampled messages went only one way");
  EXPECT_EQ(clocks.hosts[2].reason, "no sampled message or collective leads to n000");
  EXPECT_GE(clocks.hosts[2].to_run(-100), 0);
}

TEST(Clocks, OneWayMessagesThatNobodyWaitedForStillKeepTheHostsWithinTheRun) {
  Cluster cluster(4, 10, [](uint32_t host, double) { return std::array{0, 3, -3600, 0}[host]; });
  for (uint32_t host = 0; host < 3; ++host) cluster.connect(host, host + 1, 100);
  cluster.pause_and_find_messages_ready(0, 0);
  const format::RunClocks clocks = cluster.estimate();
  EXPECT_EQ(clocks.reversed, 0);
  for (uint32_t host = 1; host < 4; ++host) EXPECT_LT(cluster.worst_miss_s(clocks, host), 1e-3);
}

TEST(Clocks, AClockThatIsSetInMidRunShowsInItsError) {
  Cluster cluster(2, 10, [](uint32_t, double true_s) { return true_s > 3.3 ? 0.01 : 0; });
  cluster.connect(0, 1, 1000);
  cluster.connect(1, 0, 1000);
  const format::RunClocks clocks = cluster.estimate();
  EXPECT_GT(clocks.reversed, 0);
  EXPECT_LE(cluster.worst_miss_s(clocks, 1), clocks.hosts[1].error_s.value_or(0));
}

}  // namespace
}  // namespace lagline::analysis
