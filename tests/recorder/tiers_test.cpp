// Totals, slices and traces tell the same story, and stay exact and bounded under any load.
#include <random>
#include <thread>

#include "recorder/recorded.h"

namespace lagline::recorder {
namespace {

using format::CellKind;
using format::Sums;

constexpr int kThreads = 3;
constexpr int kStepsPerThread = 60'000;

/// Returns the bytes that it sends. With `act` off it only works that out.
uint64_t random_steps(uint64_t seed, bool act) {
  std::mt19937_64 random(seed);
  uint64_t sent_bytes = 0;
  for (int i = 0; i < kStepsPerThread; ++i) {
    const Work work{random() % 5000, static_cast<int32_t>(random() % 5), 0, true};
    const bool in_region = random() % 8 == 0;
    sent_bytes += work.bytes;
    if (!act) continue;
    if (in_region) begin_region(intern(Domain::user, Role::region, "phase"), LAGLINE_CALLER());
    call(kSend, work);
    if (in_region) end_region(Domain::user, Role::region, LAGLINE_CALLER());
    if (i % 10'000 == 0) usleep(40'000);
  }
  return sent_bytes;
}

void run_threads(uint64_t seed) {
  std::vector<std::thread> threads;
  threads.reserve(kThreads);
  for (int i = 0; i < kThreads; ++i) threads.emplace_back(random_steps, seed + i, true);
  for (std::thread& thread : threads) thread.join();
}

void expect_trace_equals_totals(const Recorded& run) {
  std::map<uint32_t, Sums> traced;
  for (const uint32_t thread : run.file.traced_threads()) {
    Time last_end = 0;
    run.file.read_trace(thread, [&](const format::Event& event) {
      EXPECT_GE(event.begin, last_end);
      traced[event.cell].add({event.count, 0, event.end - event.begin, event.bytes});
      last_end = event.end;
    });
  }
  for (const format::Cell& cell : run.catalog.cells) {
    const Sums& total = run.catalog.totals[cell.id];
    EXPECT_EQ(traced[cell.id].count, total.count);
    EXPECT_EQ(traced[cell.id].bytes, total.bytes);
    EXPECT_NEAR(traced[cell.id].call, total.call, 12.0 * total.count + total.call / 100.0);
  }
}

TEST(Tiers, Agree) {
  for (const uint64_t seed : {10, 20}) {
    const Recorded run = record([&] { run_threads(seed); }, true);
    uint64_t bytes = 0;
    for (int i = 0; i < kThreads; ++i) bytes += random_steps(seed + i, false);
    EXPECT_EQ(run.sum(kSend).count, uint64_t{kThreads} * kStepsPerThread);
    EXPECT_EQ(run.sum(kSend).bytes, bytes);
    expect_trace_equals_totals(run);

    Sums sliced;
    Time covered = 0;
    std::map<uint32_t, Time> slice_ends;
    run.file.read(Stream::timeline, [&](const format::RawRecord& raw) {
      if (const auto row = raw.as<format::SliceRow>()) sliced.add(row->sums);
      if (const auto slice = raw.as<format::Slice>()) {
        EXPECT_EQ(slice_ends.try_emplace(slice->thread, slice->begin).first->second, slice->begin);
        slice_ends[slice->thread] = slice->end;
        covered += slice->end - slice->begin;
      }
    });
    const Sums total = run.sum([](const format::Cell& cell) { return is_step(cell.kind); });
    EXPECT_EQ(sliced.bytes, total.bytes);
    EXPECT_NEAR(sliced.call, total.call, 10'000);
    EXPECT_NEAR(covered, total.gap + total.call, covered / 100.0);
    for (const auto& [thread, end] : slice_ends)
      EXPECT_EQ(end, run.catalog.states[thread].last_end);
  }
}

TEST(Tiers, AFullCellTableKeepsTotalsAndTheMatrixExact) {
  constexpr int kPeers = 3000;
  constexpr int kSizes = 12;
  const Recorded run = record([] {
    for (int size = 0; size < kSizes; ++size) {
      for (int peer = 0; peer < kPeers; ++peer) call(kSend, {uint64_t{1} << size, peer, 0, true});
    }
  });
  constexpr uint64_t kBytesPerPeer = (1 << kSizes) - 1;
  EXPECT_EQ(run.sum(kSend).count, uint64_t{kPeers} * kSizes);
  EXPECT_EQ(run.sum(kSend).bytes, kPeers * kBytesPerPeer);
  for (const int peer : {0, 1234, kPeers - 1}) {
    const Sums sent = run.sum([&](const format::Cell& cell) {
      return cell.peer == peer && (cell.kind == CellKind::send || cell.kind == CellKind::sent);
    });
    EXPECT_EQ(sent.count, uint64_t{kSizes});
    EXPECT_EQ(sent.bytes, kBytesPerPeer);
  }
}

TEST(Labels, OfRegionsLeaveRoomForKernels) {
  record([] {
    for (int i = 0; i < 5000; ++i) intern(Domain::nvtx, Role::region, std::to_string(i));
    EXPECT_EQ(intern(Domain::nvtx, Role::region, "one more").text, "(other)");
    EXPECT_EQ(intern(Domain::cuda, Role::kernel, "late kernel").text, "late kernel");
  });
}

TEST(Tiers, TheFirstIsBoundedWhateverTheRate) {
  const Recorded run = record([] {
    std::mt19937 random(1);
    const int64_t until_ns = monotonic_ns() + 1'500'000'000;
    for (uint32_t sequence = 0; monotonic_ns() < until_ns; ++sequence) {
      const Work work{random() % 4096, static_cast<int32_t>(random() % 40), 0, true};
      Thread* thread = enter(kSend, LAGLINE_CALLER());
      add_transfer(thread, {.peer = work.peer, .sequence = sequence, .posted = call_begin(thread)});
      leave(thread, work);
    }
  });
  const double seconds = (run.catalog.end->time - run.catalog.process->start) / 1e9;
  uint64_t timeline_bytes = 0;
  int transfers = 0;
  run.file.read(Stream::timeline, [&](const format::RawRecord& raw) {
    timeline_bytes += raw.body().size() + 2;
    transfers += raw.type() == format::RecordType::transfer ? 1 : 0;
  });
  EXPECT_LT(timeline_bytes, 3000 + 16'000 * seconds);
  EXPECT_LT(run.file.size_bytes(), 100'000 + 20'000 * seconds);
  EXPECT_GE(transfers, 10);
}

TEST(Tiers, PausedTimeIsNeitherComputationNorCalls) {
  const Recorded run = record([] {
    call(kClock);
    set_paused(true);
    call(kSend);
    usleep(50'000);
    set_paused(false);
    call(kClock);
  });
  EXPECT_EQ(run.sum(kSend).count, 0U);
  EXPECT_EQ(run.sum(kClock).count, 2U);
  EXPECT_EQ(run.sum(kClock).gap, 0);
  EXPECT_GE(run.sum([](const format::Cell& c) { return c.kind == CellKind::paused; }).call,
            50'000'000);
}

}  // namespace
}  // namespace lagline::recorder
