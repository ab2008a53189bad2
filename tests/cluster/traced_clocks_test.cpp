// Traces whose messages are quicker than all that were sampled.
#include <fmt/format.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include "analysis/job/clocks.h"
#include "format/file_writer.h"
#include "format/layout.h"

namespace lagline::analysis {
namespace {

/// Two hosts that send each other a message every millisecond. The sampled ones take 200 µs there
/// and 20 µs back, which puts the estimate off by 90 µs. The others take 3 µs.
class TracedClocks : public testing::Test {
 protected:
  static constexpr uint32_t kMessages = 4000;

  ~TracedClocks() override { std::filesystem::remove_all(folder_); }

  /// `ahead_s` gives the second host's clock against the first's.
  format::Run record(const std::function<double(double)>& ahead_s) const {
    format::create_run(folder_, {.job = "job", .program = "app", .start_unix_ns = kStartNs});
    write_rank(0, [](double) { return 0; });
    write_rank(1, ahead_s);
    return format::open_run(folder_);
  }

  /// As the exports would show them.
  static int count_reversed(const format::Run& run) {
    std::map<std::pair<int, uint32_t>, int64_t> flights_ns;
    for (int rank = 0; rank < 2; ++rank) {
      run.open(rank).read_trace(0, [&](const format::Event& event) {
        const format::Envelope& side = event.transfers[0];
        side.kind == format::TransferKind::send
            ? flights_ns[{rank, side.sequence}] -= side.posted
            : flights_ns[{side.peer, side.sequence}] += event.end;
      });
    }
    EXPECT_EQ(flights_ns.size(), kMessages);
    return std::count_if(flights_ns.begin(), flights_ns.end(),
                         [](const auto& flight) { return flight.second < 0; });
  }

 private:
  static constexpr int64_t kStartNs = 1'000'000'000'000;

  void write_rank(int rank, const std::function<double(double)>& ahead_s) const {
    const auto instant = [&](double true_s) {
      return kStartNs + std::llround(1e9 * (true_s + ahead_s(true_s)));
    };
    const std::string host = fmt::format("n{}", rank);
    format::FileWriter writer;
    writer.add(
        format::Stream::catalog,
        format::Process{.host = host, .start = instant(0), .launcher_rank = rank, .traced = true});
    writer.add(format::Stream::catalog, format::World{rank, 2});
    writer.add(format::Stream::catalog,
               format::Cell{.id = 1, .kind = format::CellKind::send, .peer = 1 - rank});
    writer.flush(instant(0));
    for (uint32_t number = 0; number < kMessages; ++number) {
      const bool sends = static_cast<int>(number % 2) == rank;
      const bool sampled = number % 100 < 2;
      const double sent_s = 1e-3 * (number + 1);
      const double flight_s = !sampled ? 3e-6 : number % 2 == 0 ? 200e-6 : 20e-6;
      const format::Time begin = instant(sends ? sent_s : sent_s - 1e-4);
      const format::Time end = instant(sent_s + (sends ? 1e-6 : flight_s));
      const format::Envelope side{
          sends ? format::TransferKind::send : format::TransferKind::receive,
          1 - rank,
          1,
          7,
          0,
          number / 2,
          8,
          begin};
      writer.add_event(0, {1, begin, end, 8, 1, {&side, 1}});
      if (sampled)
        writer.add(format::Stream::timeline, format::Transfer{0, 0, side, 0, end - begin});
      if (number % 1000 == 999) writer.flush(instant(sent_s + 5e-4));
    }
    writer.append_to(folder_ / fmt::format("{}{}", rank, format::kProcessSuffix));
  }

  const std::filesystem::path folder_ = testing::TempDir() + fmt::format("clocks-{}", getpid());
};

TEST_F(TracedClocks, AShiftPutsThemInOrder) {
  format::Run run = record([](double true_s) { return 2 + 1e-4 * true_s; });
  align_clocks(run);
  EXPECT_GT(count_reversed(run), 1000);
  align_clocks(run, /*read_traces=*/true);
  EXPECT_EQ(count_reversed(run), 0);
  EXPECT_EQ(run.clocks.reversed, 0);
  EXPECT_GE(run.clocks.checked, kMessages);
  EXPECT_NEAR(run.clocks.hosts[1].offset_s - run.clocks.hosts[0].offset_s, 2, 3e-6);
}

TEST_F(TracedClocks, AClockThatWandersBetweenTwoWritesIsFollowed) {
  format::Run run = record([](double true_s) { return 2 + 15e-6 * std::sin(9 * true_s); });
  align_clocks(run, /*read_traces=*/true);
  EXPECT_EQ(count_reversed(run), 0);
  EXPECT_EQ(run.clocks.reversed, 0);
}

TEST_F(TracedClocks, WhatCannotBePutInOrderIsCounted) {
  format::Run run = record([](double true_s) { return true_s > 1.2345 ? 2.0003 : 2; });
  align_clocks(run, /*read_traces=*/true);
  EXPECT_GT(count_reversed(run), 0);
  EXPECT_GE(run.clocks.reversed, count_reversed(run));
}

}  // namespace
}  // namespace lagline::analysis
