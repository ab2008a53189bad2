// The context-switch witness: a ring into which the kernel writes the time of each of one thread's
// switches. It needs no privilege at perf_event_paranoid 2, and no descriptor once it is mapped.
#pragma once

#include <atomic>

#include "recorder/lock.h"
#include "recorder/thread.h"

namespace lagline::recorder {

struct SwitchTotals {
  OffCore off;
  uint64_t preemptions = 0;
  uint64_t blocks = 0;
  /// The part of `off.preempted_ns` that lies in a preemption which is still going on.
  int64_t open_preempted_ns = 0;
  /// How often the kernel overwrote records before they were read.
  uint64_t overruns = 0;
};

/// Both the thread itself and the helper read it, whoever comes first; neither waits for the other.
class SwitchRing {
 public:
  /// A head that never moves, for a thread that has no ring.
  static const std::atomic<uint64_t>* idle_head();

  /// Returns 0 or the error.
  int open(int32_t tid);
  /// Only once the thread has ended.
  void close();
  bool is_open() const { return page_.load() != nullptr; }
  const std::atomic<uint64_t>* head() const;

  /// For the thread itself: the totals so far, and the head that they reach.
  bool try_read(OffCore& total, uint64_t& head_seen);
  /// For the helper: the totals up to now, with a switch that has not ended.
  bool try_read(SwitchTotals& totals);

 private:
  void catch_up();

  Lock lock_;
  std::atomic<uint8_t*> page_;
  uint64_t position_;
  /// When the thread left its core, on the kernel's clock; 0 while it runs.
  int64_t out_since_ns_;
  bool out_preempted_;
  SwitchTotals totals_;
};

}  // namespace lagline::recorder
