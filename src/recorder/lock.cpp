#include "recorder/lock.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>
#include <ctime>

#include "recorder/clock.h"
#include "recorder/keep_errno.h"
#include "recorder/race_detector.h"
#include "recorder/thread.h"

namespace lagline::recorder {
namespace {

/// The address of a thread-local variable names the thread.
const void* this_thread() { return &current_thread; }

__thread uint32_t locks_held __attribute__((tls_model("initial-exec")));

}  // namespace

void wait_while(std::atomic<uint32_t>& word, uint32_t value, int64_t timeout_ns) {
  const KeepErrno keep;
  const timespec timeout{timeout_ns / 1'000'000'000, timeout_ns % 1'000'000'000};
  syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, value, &timeout);
}

void wake_all(std::atomic<uint32_t>& word) {
  const KeepErrno keep;
  syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, INT_MAX);
}

bool Lock::try_acquire() {
  uint32_t expected = 0;
  if (!state_.compare_exchange_strong(expected, 1, std::memory_order_acquire)) return false;
  holder_.store(this_thread(), std::memory_order_relaxed);
  ++locks_held;
  note_taken(this);
  return true;
}

bool Lock::acquire() {
  if (try_acquire()) return true;
  if (holder_.load(std::memory_order_relaxed) == this_thread()) return false;
  // Patience counts the waits that ran out, not the time that passed: a job may be suspended.
  constexpr int64_t kWaitNs = 100'000'000;
  int patience = 50;
  while (state_.exchange(2, std::memory_order_acquire) != 0) {
    const int64_t since = monotonic_ns();
    wait_while(state_, 2, kWaitNs);
    if (monotonic_ns() - since >= kWaitNs && --patience == 0) return false;
  }
  holder_.store(this_thread(), std::memory_order_relaxed);
  ++locks_held;
  note_taken(this);
  return true;
}

void Lock::release() {
  note_given_up(this);
  holder_.store(nullptr, std::memory_order_relaxed);
  if (state_.exchange(0, std::memory_order_release) == 2) wake_all(state_);
  --locks_held;
}

bool holds_a_lock() { return locks_held != 0; }

void Lock::reset() {
  state_.store(0);
  holder_.store(nullptr);
}

}  // namespace lagline::recorder
