// The part of a thread's state that only the slow paths use.
#pragma once

#include "recorder/budget.h"
#include "recorder/recording.h"
#include "recorder/region_budget.h"
#include "recorder/step_counters.h"
#include "recorder/unwind.h"

namespace lagline::recorder {

struct PathCache {
  static constexpr size_t kPaths = 2048;
  static constexpr int kBucketBits = 10;

  uint32_t code_generation;
  uint32_t used;
  /// The time until which learning paths has been paid for; see sites.cpp.
  Time paid_until;
  bool has_short_paths;
  /// Paths of one frame, which stand in while learning more would cost too much.
  KnownPath short_paths[16];
  /// Matches nothing; stands in before the first call.
  KnownPath none;
  KnownPath* buckets[1 << kBucketBits];
  Unwinder unwinder;
  KnownPath paths[kPaths];
};

struct PollingLoop {
  /// When the loop began, and its time in empty polls since.
  Time begin;
  Time waited;
  /// The run of untimed polls: where its time goes, how many it may have, and the time of one.
  format::LiveCell* cell;
  uint32_t budget;
  float period;
  bool had_run;
};

struct RegionStack {
  static constexpr uint32_t kMaxDepth = 64;
  struct Entry {
    const Name* name;
    uint32_t id;
    uint32_t end_site;

    bool is_of(Domain domain, Role role) const {
      return name->domain == domain && name->role == role;
    }
  };

  uint32_t depth;
  /// Open regions beyond the greatest depth, which are counted but not timed.
  uint32_t too_deep;
  Entry entries[kMaxDepth];
};

/// Calls of a signal handler that found its own thread holding a lock.
struct PostponedCalls {
  std::atomic<const Name*> name;
  std::atomic<uint64_t> count;
  std::atomic<uint64_t> bytes;
  std::atomic<Time> time;
};

struct ThreadDetails {
  Recording* recording;
  uint32_t number;
  /// The time since the last step was not recorded.
  bool was_paused;
  /// The open call, if the listener has heard of its beginning.
  const Name* told_call;

  Time next_probe;
  /// See set_alarm().
  Time (*alarm)(const Thread& thread);
  format::TraceEntry* trace_ring;
  StepCounters counters;
  PollingLoop polling;
  RegionStack regions;
  PostponedCalls postponed[8];
  std::atomic<bool> has_postponed;
  CallBudget budget;
  RegionBudget region_budget;
  PathCache paths;
};

/// This thread, registered if need be, whatever its gate. Null if it is not recorded.
Thread* registered_thread();
void forget_thread_after_fork();
/// Makes this thread's calls pass without so much as a look at the clock.
void close_own_gate();

void reset_paths(Thread* thread);
/// Times all calls again.
void forget_counted_sites(Thread* thread);
/// A call begins within counted regions. They are timed from here on.
void time_counted_regions(Thread* thread);
/// Goes back to whole paths, if learning them can be afforded again.
void reconsider_short_paths(Thread* thread);
/// Notes when a step's gap and call took place, if the observer has asked for that.
void mark_step(Thread* thread, const format::LiveCell* cell, Time since, Time begin, Time end,
               uint8_t flags = 0);

/// Ends a run of untimed polls because a timed call begins.
void end_quick_polls(Thread* thread);
/// Whether the open call directly follows empty polls.
bool ends_polling_loop(const Thread* thread);
void trace_step(Thread* thread, const format::LiveCell* cell, Time begin, Time end, uint64_t bytes,
                uint32_t count);
/// The cell for a step, which is a coarser one once the table fills.
format::LiveCell* find_cell(Thread* thread, format::CellKey key, uint64_t bytes);
/// The cell like this one for gaps of that `Cell::work`, if there is room for it.
format::LiveCell* cell_for_work(Thread* thread, format::LiveCell* cell, uint32_t work);
/// Null without --counters.
format::LiveCounts* counts_of(const Thread* thread, const format::LiveCell* cell);
/// A cell that is no step. Null if there is no room for one with all its detail.
format::LiveCell* find_aside(Thread* thread, format::Cell cell);
/// Adds to a cell that is no step.
void add_aside(Thread* thread, format::Cell cell, uint64_t bytes, Time time, uint64_t count = 1);
void add_postponed_calls(Thread* thread);

}  // namespace lagline::recorder
