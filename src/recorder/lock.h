// A lock for the slow paths of the injected code.
#pragma once

#include <atomic>
#include <cstdint>

namespace lagline::recorder {

class Lock {
 public:
  /// Fails, rather than hang the program, if this thread holds the lock already (a signal handler
  /// interrupted it) or if it stays taken for many seconds.
  bool acquire();
  bool try_acquire();
  void release();
  /// For the child of a fork, where the holder may not exist.
  void reset();

 private:
  /// 0 free, 1 taken, 2 taken and waited for.
  std::atomic<uint32_t> state_{0};
  std::atomic<const void*> holder_{nullptr};
};

/// Whether this thread does. A signal handler cannot then count on getting one.
bool holds_a_lock();

/// Holds a lock for a scope, if it could be had: `if (Guard guard{lock}) { ... }`.
class Guard {
 public:
  explicit Guard(Lock& lock) : lock_(lock), held_(lock.acquire()) {}
  ~Guard() {
    if (held_) lock_.release();
  }
  Guard(const Guard&) = delete;
  Guard& operator=(const Guard&) = delete;

  explicit operator bool() const { return held_; }

 private:
  Lock& lock_;
  bool held_;
};

/// Sleeps while `word` holds `value`, for at most `timeout_ns`. Not a cancellation point.
void wait_while(std::atomic<uint32_t>& word, uint32_t value, int64_t timeout_ns);
void wake_all(std::atomic<uint32_t>& word);

}  // namespace lagline::recorder
