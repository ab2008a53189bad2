// Call paths, and calls that are left by other ways than returning.
#include <alloca.h>
#include <execinfo.h>
#include <pthread.h>

#include <csetjmp>

#include "recorder/recorded.h"

namespace lagline::recorder {
namespace {

[[gnu::noinline]] void compare_with_libgcc() {
  void* expected[8];
  Caller found[8];
  ASSERT_EQ(backtrace(expected, 8), 8);
  ASSERT_EQ(unwind(found), 8U);
  // Each begins with a frame or two of its own.
  const auto* own_caller = std::find(expected, expected + 8, __builtin_return_address(0));
  const auto* start = std::find_if(found, found + 8, [&](Caller frame) {
    return frame.pc == reinterpret_cast<uintptr_t>(*own_caller);
  });
  ASSERT_LE(start - found, 2);
  ASSERT_LE(own_caller - expected, 2);
  for (int i = 0; i < 6; ++i) EXPECT_EQ(start[i].pc, reinterpret_cast<uintptr_t>(own_caller[i]));
}

[[gnu::noinline]] void with_realigned_stack(size_t bytes) {
  alignas(128) volatile char aligned[128] = {};
  static_cast<volatile char*>(alloca(bytes))[0] = aligned[0];
  compare_with_libgcc();
  aligned[1] = 1;
}

TEST(Paths, AgreeWithTheSystemsUnwinder) {
  record([] { with_realigned_stack(1000); });
}

[[gnu::noinline]] void shared_wrapper() {
  call(kSend);
  asm volatile("");
}

TEST(Paths, CallersAtTheSameDepthStayApart) {
  const Recorded run = record([] {
    for (int i = 0; i < 30; ++i) {
      if (i % 3 == 0) shared_wrapper();
      asm volatile("nop");
      shared_wrapper();
    }
  });
  std::map<uint32_t, uint64_t> by_site;
  for (const format::Cell& cell : run.catalog.cells)
    by_site[cell.site] += run.catalog.totals[cell.id].count;
  EXPECT_EQ(by_site, (std::map<uint32_t, uint64_t>{{0, 0}, {1, 10}, {2, 30}}));
  EXPECT_EQ(run.catalog.sites[1].path.size(), format::kMaxFrames);
}

TEST(Calls, WithinACallAreNoSteps) {
  const Recorded run = record([] { call(kSend, {}, [] { call(kClock); }); });
  EXPECT_EQ(run.sum(kSend).count, 1U);
  EXPECT_EQ(run.sum(kClock).count, 0U);
}

std::jmp_buf landing;

TEST(Calls, GoOnAfterAnExceptionOrALongJump) {
  const Recorded run = record([] {
    EXPECT_THROW(call(kSend, {}, [] { throw 1; }), int);
    call(kClock);
    if (setjmp(landing) == 0) call(kSend, {}, [] { std::longjmp(landing, 1); });
    call(kClock);
  });
  EXPECT_EQ(run.sum(kSend).count, 2U);
  EXPECT_EQ(run.sum(kClock).count, 2U);
}

TEST(Calls, MayBeCancelled) {
  const Recorded run = record([] {
    const auto body = [](void* /*unused*/) -> void* {
      call(kClock);
      call(kSend, {}, [] {
        pthread_cancel(pthread_self());
        pthread_testcancel();
      });
      return nullptr;
    };
    pthread_t thread{};
    void* result = nullptr;
    pthread_create(&thread, nullptr, body, nullptr);
    pthread_join(thread, &result);
    EXPECT_EQ(result, PTHREAD_CANCELED);
  });
  EXPECT_EQ(run.sum(kClock).count, 1U);
  EXPECT_TRUE(run.catalog.states[0].ended);
  EXPECT_EQ(run.catalog.states[0].open_site, 0U);
}

}  // namespace
}  // namespace lagline::recorder
