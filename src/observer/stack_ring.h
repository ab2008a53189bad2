// One thread's ring, into which the kernel copies its registers and the top of its stack whenever
// it has run for a period. That needs no privilege at perf_event_paranoid 2, and the thread gets no
// signal.
#pragma once

#include <atomic>
#include <functional>
#include <span>

#include "observer/proc_files.h"
#include "observer/registers.h"

namespace lagline::observer {

struct RawSample {
  int64_t perf_ns = 0;
  bool in_kernel = false;
  /// It was taken for a page fault, and not by the clock.
  bool is_fault = false;
  Registers registers;
  /// What lay at the stack pointer.
  std::span<const uint8_t> stack;
};

class StackRing {
 public:
  StackRing() = default;
  ~StackRing() { unmap(); }
  StackRing(const StackRing&) = delete;
  StackRing& operator=(const StackRing&) = delete;

  /// Returns 0 or the error.
  int open(int32_t tid, int64_t period_ns);
  /// Changes to a ring that holds more of each stack. Returns false if it has that, or gets none.
  bool deepen(int32_t tid);
  bool is_open() const { return page_ != nullptr; }
  /// Whether it gets the ticks that fall in the kernel too.
  bool sees_kernel() const { return sees_kernel_; }
  /// From now on it also gets one of every `format::kFaultsPerSample` page faults, if it can.
  void add_faults(int32_t tid);
  int64_t period_ns() const { return period_ns_; }
  void set_period(int64_t period_ns);
  /// The next sample comes a whole period from now.
  void restart();

  /// Whether each sample ends the await_sample() of the thread that calls this. A ring that is too
  /// small to last between two looks does that in any case.
  void set_wakes(bool wakes);
  bool wakes() const { return wakes_; }

  /// Visits the samples since the last call, and returns how many more were lost.
  uint64_t read(const std::function<void(const RawSample&)>& visit);

 private:
  int map_ring(int32_t tid, size_t data_bytes, uint32_t copy_bytes);
  void unmap();

  Descriptor event_;
  std::optional<Descriptor> faults_;
  uint32_t copy_bytes_ = 0;
  uint8_t* page_ = nullptr;
  size_t data_bytes_ = 0;
  int64_t period_ns_ = 0;
  bool sees_kernel_ = false;
  bool is_small_ = false;
  bool wakes_ = false;
};

/// The ring's event: a descriptor, or -1 with errno set.
int open_stack_event(int32_t tid, int64_t period_ns, uint32_t copy_bytes, bool with_kernel);

/// As format::await_change(), but it also ends at a sample of a ring that wakes this thread.
void await_sample(std::atomic<uint32_t>& word, uint32_t value, int64_t timeout_ns);

}  // namespace lagline::observer
