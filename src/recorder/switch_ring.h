// One thread's ring, into which the kernel writes the time of each of its context switches and,
// now and then, the address that it is executing. It needs no privilege at perf_event_paranoid 2,
// raises no signal, and needs no descriptor once it is mapped.
#pragma once

#include <atomic>

#include "recorder/lock.h"
#include "recorder/standing.h"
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

struct RawHit : Standing {
  uintptr_t address;
};

/// Both the thread itself and the helper read it, whoever comes first; neither waits for the other.
/// The thread reads it at each end of a call if it has moved, so whatever either finds belongs to
/// the part of a step that the thread is in.
class SwitchRing {
 public:
  static constexpr size_t kMostHits = 256;

  /// A head that never moves, for a thread that has no ring.
  static const std::atomic<uint64_t>* idle_head();

  /// Returns 0 or the error. With a period of 0 there are no samples.
  int open(int32_t tid, bool with_switches, int64_t sample_period_ns);
  /// Only once the thread has ended.
  void close();
  bool is_open() const { return page_.load() != nullptr; }
  const std::atomic<uint64_t>* head() const;

  /// For the thread itself: the totals so far, and the head that they reach.
  bool try_read(Standing standing, OffCore& total, uint64_t& head_seen);
  /// For the helper: the totals up to now, with a switch that has not ended.
  bool try_read(const format::LiveThread& thread, SwitchTotals& totals);
  /// For the helper: moves the samples to `out` if there are at least `fewest`. Returns how many.
  size_t take_hits(const format::LiveThread& thread, size_t fewest, RawHit* out);

 private:
  void catch_up(Standing standing);
  void add_switch(uint16_t flags, int64_t time_ns);

  Lock lock_;
  std::atomic<uint8_t*> page_;
  uint64_t position_;
  /// When the thread left its core, on the kernel's clock; 0 while it runs.
  int64_t out_since_ns_;
  bool out_preempted_;
  SwitchTotals totals_;
  size_t hit_count_;
  RawHit hits_[kMostHits];
};

}  // namespace lagline::recorder
