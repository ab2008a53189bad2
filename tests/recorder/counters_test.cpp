// The paths for a CPU's own counters, with page faults standing in for instructions.
#include <linux/perf_event.h>
#include <sys/mman.h>

#include "format/perf_events.h"
#include "recorded.h"
#include "recorder/thread_details.h"

namespace lagline::recorder {
namespace {

constexpr format::CounterEvent kFaults{PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS};

void take_faults(size_t count) {
  const size_t page = sysconf(_SC_PAGESIZE);
  auto* memory = static_cast<volatile char*>(reserve(page));
  for (size_t i = 0; i < count; ++i) {
    *memory = 1;
    madvise(const_cast<char*>(memory), page, MADV_DONTNEED);
  }
}

/// The observer opens a thread's counters a moment after its first call, and before it looks at it.
void await_a_look() {
  const format::Live& live = *current_thread->details->recording->live;
  const format::Time called = ticks();
  while (live.progress.alive_ticks.get() <= called) usleep(10'000);
}

Recorded record_uneven_work() {
  return record([] {
    auto& own = const_cast<Settings&>(settings());
    own.counters.push_back(own.pmu_events[0] = kFaults);
    own.pmu_events[1] = {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK};
    for (int step = 0; step <= 9; ++step) {
      if (step > 0) take_faults(step % 3 == 0 ? 4500 : 1400);
      call(kSend, {.peer = step % 2 == 0 ? format::kNoPeer : 70'000});
      if (step == 0) await_a_look();
    }
  });
}

TEST(Counters, InstructionsSplitAnEdgeIntoClassesAndWitnessItsWork) {
  const Recorded run = record_uneven_work();
  if (!run.catalog.sources.at("pmu").active) GTEST_SKIP() << "perf events are forbidden here";
  const auto steps_with = [&](uint64_t work, int32_t peer) {
    const auto wanted = [&](const format::Cell& cell) {
      return cell.work == format::work_bucket(work) && cell.peer == peer;
    };
    return run.sum(wanted).count;
  };
  EXPECT_EQ(steps_with(4500, 70'000), 2U);
  EXPECT_EQ(steps_with(4500, format::kNoPeer), 1U);
  EXPECT_EQ(steps_with(1400, 70'000), 3U);
  EXPECT_EQ(steps_with(1400, format::kNoPeer), 3U);

  uint64_t instructions = 0;
  run.file.read(Stream::timeline, [&](const format::RawRecord& raw) {
    if (const auto witness = raw.as<format::Witness>()) instructions += witness->instructions;
  });
  EXPECT_GT(instructions, 21'000U);
  EXPECT_LT(instructions, 26'000U);
}

TEST(Counters, AreScaledWhenTheyTookTurns) {
  const Count growth = Count{1300, 5000, 2000}.since({1000, 1000, 1000});
  EXPECT_DOUBLE_EQ(growth.counted_share(), 0.25);
  EXPECT_DOUBLE_EQ(growth.scaled(), 1200);
  EXPECT_DOUBLE_EQ((Count{0, 5000, 0}).counted_share(), 0);
}

}  // namespace
}  // namespace lagline::recorder
