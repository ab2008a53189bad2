// Calls that wait for nobody, where a thread makes so many that timing them would take over 1% of
// its time. At such a site they are counted and are no steps: their time stays in the gap around
// them, and one in 61 is timed for an estimate.
//
//   if (const CountedCall counted = try_counted_call(name, caller, object)) {
//     result = real(...);
//     end_counted_call(counted);
//   } else {
//     ... enter(), the call, leave(), and then charge_budget(thread)
//   }
//
// A call that can wait is never spared. Without its two times, waiting could not be told from work.
#pragma once

#include "recorder/calls.h"

namespace lagline::recorder {

/// A call path, with one region and object, whose calls are only counted.
struct CountedSite {
  KnownPath path;
  uint32_t region;
  uint32_t object;
  format::LiveCell* cell;
  /// The one that came next last time.
  CountedSite* successor;
  uint32_t calls_until_timed;
  /// For how many more timed calls it is remembered that one was long.
  uint32_t long_memory;
  /// Estimates are differences of readings, and those below zero are made up by later ones.
  Time owed;

  [[gnu::always_inline]] bool matches(const Thread* thread, const Name& name, Caller caller,
                                      uint32_t wanted_object) const {
    return path.matches(name, caller) && object == wanted_object &&
           region == region_of(thread->place);
  }
};

struct CallBudget {
  /// Timed calls since a time.
  Time since;
  uint32_t calls;
  uint32_t site_count;
  CountedSite sites[32];
};

struct CountedCall {
  Thread* thread;
  CountedSite* site;
  /// What the gate was before.
  uintptr_t gate;
  /// 0 unless it is timed.
  Time begin;

  explicit operator bool() const { return site != nullptr; }
};

inline constexpr uint16_t kCallsPerCharge = 1024;
/// A prime, so that a site's timed calls seldom fall into step with the program's loop.
inline constexpr uint32_t kCallsPerEstimate = 61;
/// A longer call may have lost its core. It stands only for itself, unless such calls recur.
inline constexpr int64_t kBriefCallNs = 20'000;

/// Charges the thread for that many timed calls. True if such calls take over 1% of its time.
bool is_over_budget(Thread* thread);

inline bool is_spared(const Thread* thread) {
  return thread->last_counted != nullptr || thread->region_budget != nullptr;
}

/// What is only counted leaves a gap open, and a region around it has its time only once that is
/// closed. These close it with a step of no name: at `Thread::begin`; the same if it is a second
/// old; and as the thread ends.
void close_gap(Thread* thread);
void close_long_gap(Thread* thread);
void close_last_gap(Thread* thread);

namespace slow {
CountedSite* find_counted_site(Thread* thread, const Name& name, Caller caller, uint32_t object);
CountedCall begin_estimate(CountedSite* site, Caller caller);
void end_estimate(Thread* thread, CountedSite* site, Time begin);
void charge_budget(Thread* thread);
}  // namespace slow

[[gnu::always_inline]] inline CountedCall try_counted_call(const Name& name, Caller caller,
                                                           uint32_t object) {
  Thread* thread = current_thread;
  if (thread->last_counted == nullptr) return {};
  const uintptr_t gate = thread->gate;
  if (gate != kOpen && gate != kPolling) return {};
  thread->gate = caller.sp;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  CountedSite* site = thread->last_counted->successor;
  if (!site->matches(thread, name, caller, object)) [[unlikely]] {
    site = slow::find_counted_site(thread, name, caller, object);
  }
  if (site != nullptr) [[likely]] {
    thread->last_counted = site;
    if (--site->calls_until_timed != 0 && thread->attention.load(std::memory_order_relaxed) != 0)
        [[likely]] {
      site->cell->count.add(1);
      return {thread, site, gate, 0};
    }
  }
  thread->gate = gate;
  return site != nullptr ? slow::begin_estimate(site, caller) : CountedCall{};
}

[[gnu::always_inline]] inline void end_counted_call(CountedCall call) {
  Thread* thread = call.thread;
  // The call forked and this is the child.
  if (thread->gate == kClosed) [[unlikely]] {
    return;
  }
  if (call.begin != 0) [[unlikely]] {
    slow::end_estimate(thread, call.site, call.begin);
  }
  std::atomic_signal_fence(std::memory_order_seq_cst);
  thread->gate = call.gate;
}

/// After leave(), for a call that try_counted_call() has turned down.
[[gnu::always_inline]] inline void charge_budget(Thread* thread) {
  if (thread->gate == kOpen && ++thread->path->uncharged_calls == kCallsPerCharge) [[unlikely]] {
    slow::charge_budget(thread);
  }
}

}  // namespace lagline::recorder
