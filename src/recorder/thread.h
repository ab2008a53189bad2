// What the recorder keeps privately for each thread of the program.
#pragma once

#include <atomic>

#include "format/live.h"
#include "recorder/recorder.h"

namespace lagline::recorder {

/// Where an intercepted call came from: its return address and the caller's stack pointer.
struct Caller {
  uintptr_t pc;
  uintptr_t sp;
};

/// A call path that has been unwound once. While the same return addresses lie in the same stack
/// slots, the path is the same, and checking that costs a few loads.
struct KnownPath {
  static constexpr size_t kSlots = format::kMaxFrames - 1;

  Caller caller;
  const Name* name;
  /// The path that came after this one last time: the first guess.
  KnownPath* successor;
  uint32_t site;
  union {
    /// Empty polls here that closely followed another.
    uint16_t tight_polls;
    /// For a call that is no poll; see budget.h.
    uint16_t uncharged_calls;
  };
  union {
    /// How many it takes to stop timing each.
    uint16_t tight_polls_needed;
    /// For a region: its place in the `RegionBudget`, or 0.
    uint16_t counted_region;
  };
  /// The slots that a short path has no use for point at their own value.
  struct {
    const uintptr_t* address;
    uintptr_t value;
  } slots[kSlots];
  KnownPath* next_in_bucket;

  /// Slots are compared in order, so that each is read only if the frame below it is still there.
  [[gnu::always_inline, gnu::no_sanitize_address]] bool matches(const Name& wanted,
                                                                Caller from) const {
    if (caller.pc != from.pc || caller.sp != from.sp || name != &wanted) [[unlikely]] {
      return false;
    }
#pragma GCC unroll 9
    for (const auto& slot : slots) {
      if (*slot.address != slot.value) [[unlikely]] {
        return false;
      }
    }
    return true;
  }
};

/// A polling site whose empty polls are only counted.
struct QuickPoll {
  uintptr_t key;
  format::LiveCell* cell;
};

/// `Thread::gate` is one of these or, while the thread is in a call, the caller's stack pointer.
enum Gate : uintptr_t {
  kClosed,           ///< Not recording, or not yet.
  kOpen,             ///< Between calls.
  kPolling,          ///< In a run of polls that are not timed.
  kInCountedRegion,  ///< Between calls, in a region that is not timed.
  kSplitCall,        ///< In a call whose start and end arrive separately.
  kIgnored,          ///< It has ended, is being registered, or is doing a probe's own work.
};

/// Reasons for a step to leave the fast path at its end.
enum Extra : uint32_t {
  kTraced = 1,
  /// Its gap has held quick calls; see `LiveThread::uncut_since`.
  kUncutGap = 2,
  kAfterPolls = 4,
  kListenedTo = 8,
  kCounted = 16,
  /// Its gap is what a run of polls took too long.
  kAfterStall = 32,
};
/// Those that hold from step to step.
inline constexpr uint32_t kLastingExtras = kTraced | kListenedTo | kCounted;

struct ThreadDetails;
struct CountedSite;
struct RegionBudget;

/// Lies in memory that a fork wipes, so that a child finds the gate closed.
struct Thread {
  uintptr_t gate;
  format::LiveThread* live;
  /// The current call's path, or the last one's.
  KnownPath* path;
  Time begin;
  Time last_end;
  /// The parts of the next step's key that are known before its call: thread, region and from.
  uint64_t place;
  /// The first call after this time takes the slow path. Other threads may set it to 0.
  std::atomic<Time> attention;
  uint32_t extras;
  uint32_t polls_left;
  /// The last step's cell, and the first guess for the next one's.
  format::LiveCell* last_cell;
  format::LiveCell* next_cell;
  format::LiveCell* cells;
  /// Null while no site is over the budget.
  CountedSite* last_counted;
  /// Null until a region is over it.
  RegionBudget* region_budget;
  KnownPath* last_timed_region;
  QuickPoll quick_polls[16];
  ThreadDetails* details;
};

inline uint32_t region_of(uint64_t place) {
  return (place >> format::CellKey::kRegionShift) % format::kMaxRegions;
}

inline uint64_t in_region(uint64_t place, uint32_t id) {
  constexpr uint64_t kBits = uint64_t{format::kMaxRegions - 1} << format::CellKey::kRegionShift;
  return (place & ~kBits) | uint64_t{id} << format::CellKey::kRegionShift;
}

/// The site of the last step.
inline uint32_t from_of(uint64_t place) {
  return (place >> format::CellKey::kFromShift) % format::kMaxSites;
}

/// Never null: a thread that has not been seen yet points to a closed Thread.
extern __thread Thread* current_thread __attribute__((tls_model("initial-exec")));

}  // namespace lagline::recorder
