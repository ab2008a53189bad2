// The part of a thread's state that only the slow paths and the helper thread use.
#pragma once

#include "recorder/recording.h"
#include "recorder/step_counters.h"
#include "recorder/switch_ring.h"
#include "recorder/unwind.h"

namespace lagline::recorder {

struct PathCache {
  static constexpr size_t kPaths = 2048;
  static constexpr int kBucketBits = 10;

  uint32_t code_generation;
  uint32_t used;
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

struct ThreadDetails {
  Recording* recording;
  uint32_t number;
  /// Changes when a new thread takes over an ended one's number.
  std::atomic<int32_t> tid;
  /// The helper found it, and it has made no call yet. Guarded by `Recording::threads_lock`.
  bool adopted;
  /// For the helper: when its ring was opened.
  Time watched_since;
  /// When the first step began. 0 before that.
  std::atomic<Time> first_begin;
  /// The time since the last step was not recorded.
  bool was_paused;
  /// The open call, if the observer has heard of its beginning.
  const Name* observed_call;

  Time next_probe;
  format::Shared<Time> probe_time;
  format::Shared<uint64_t> probes;
  /// Its time in the speed probe and in unwinding.
  format::Shared<Time> asides;

  SwitchRing switches;
  /// How much of the ring's total has been given to steps, and the current gap's part.
  OffCore off_core_seen;
  OffCore gap_off_core;

  format::TraceEntry* trace_ring;
  StepCounters counters;
  PollingLoop polling;
  RegionStack regions;
  PathCache paths;
};

/// This thread, registered if need be, whatever its gate. Null if it is not recorded.
Thread* registered_thread();
/// Marks the calling thread as one of the recorder's own.
void ignore_this_thread();
/// Undoes that.
void heed_this_thread();
void forget_thread_after_fork();
/// Gives a number to another thread, unless it has one or few are left.
bool adopt_thread(Recording& recording, int32_t tid);

void reset_paths(Thread* thread);
/// The time off the core since the last look. The samples since then go to the call or the gap.
OffCore take_off_core(Thread* thread, bool in_call);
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
CellCounts* counts_of(const Thread* thread, const format::LiveCell* cell);
/// Adds to a cell that is no step.
void add_aside(Thread* thread, format::Cell cell, uint64_t bytes, Time time);

}  // namespace lagline::recorder
