// The rare parts of beginning and ending a step.
#include <algorithm>

#include "recorder/denormals.h"
#include "recorder/hands_off.h"
#include "recorder/keep_errno.h"
#include "recorder/lifecycle.h"
#include "recorder/listener.h"
#include "recorder/signal_state.h"
#include "recorder/speed_probe.h"
#include "recorder/thread_details.h"
#include "recorder/warning.h"

namespace lagline::recorder {
namespace {

/// Whether an exception or a longjmp has left the open call without our seeing it.
[[gnu::no_sanitize_address]] bool call_was_abandoned(const Thread* thread, Caller caller) {
  const uintptr_t open_sp = thread->gate;
  if (caller.sp >= open_sp) return !on_signal_stack();
  // Deeper on the stack: this is a call within the open one only while its return address stands.
  constexpr uintptr_t kSameStackBytes = 1 << 20;
  // A poll that is only counted may be at another site than `path`.
  const bool is_timed = thread->live->open_site.get() != 0 && !thread->live->is_in_polling_loop();
  const bool is_counted = thread->live->open_site.get() == 0 && thread->last_counted != nullptr;
  const Caller& open = is_counted ? thread->last_counted->path.caller : thread->path->caller;
  if (open.sp == open_sp && open_sp - caller.sp < kSameStackBytes && (is_timed || is_counted)) {
#if defined(__x86_64__)
    return reinterpret_cast<const uintptr_t*>(open_sp)[-1] != open.pc;
#else
    // Here the return address has no fixed place.
    const KeepErrno keep;
    return thread->details->paths.unwinder.has_left(*thread->details->recording, open);
#endif
  }
  return false;
}

void record_pause(Thread* thread) {
  const Time resumed = thread->begin;
  thread->begin = thread->last_end;
  thread->extras &= kLastingExtras;
  thread->live->uncut_since.set(0);
  add_step(thread, format::CellKind::paused, 0, resumed, {});
  thread->begin = resumed;
  thread->details->was_paused = false;
}

void run_speed_probe(Thread* thread) {
  ThreadDetails& details = *thread->details;
  details.next_probe = (thread->begin | (details.recording->thresholds.probe_period - 1)) + 1;
  look_for_denormals(*details.recording->live);
  if (!details.recording->probes_speed) return;
  const Time time = time_speed_probe();
  format::LiveThread& live = *thread->live;
  live.probe_time.add(time);
  live.asides.add(kProbeAttempts * time);
  live.probes.publish(live.probes.get() + 1);
  thread->begin = ticks();
}

void count_gap(Thread* thread) {
  ThreadDetails& details = *thread->details;
  thread->extras &= ~kCounted;
  if (!details.counters.end_gap(thread->begin, details.recording->live->uses_pmu.get())) return;
  thread->extras |= kCounted;
  thread->attention = 0;
  thread->begin = ticks();
}

/// Returns the cell for the work that the gap held.
format::LiveCell* count_step(Thread* thread, format::LiveCell* cell, bool had_call) {
  StepCounters& counters = thread->details->counters;
  cell = cell_for_work(thread, cell, counters.work());
  counters.end_step(counts_of(thread, cell), had_call);
  return cell;
}

/// What is due ten times a second in a process that makes calls.
void do_chores(Thread* thread) {
  constexpr uint32_t kChoresPerInterval = 10;
  Recording& recording = *thread->details->recording;
  Time due = recording.next_chores;
  if (thread->begin < due || !recording.next_chores.compare_exchange_strong(
                                 due, thread->begin + recording.thresholds.chore_period)) {
    return;
  }
  refill_transfer_allowance(recording);
  if (recording.chores_done++ % kChoresPerInterval == 0) {
    const KeepErrno keep;
    recording.live->set_own_reading(read_clocks());
    if (!has_backlog()) run_interval_hooks(recording);
    thread->begin = ticks();
  }
}

void mark_finished_step(Thread* thread, const format::LiveCell* cell, Time end) {
  using format::Mark;
  format::LiveThread& live = *thread->live;
  Time since = thread->last_end;
  uint8_t flags = (thread->extras & kAfterStall) != 0 ? Mark::kStalled : 0;
  if ((thread->extras & kUncutGap) != 0) {
    since = live.uncut_since.get();
    live.uncut_since.set(0);
  } else if (live.uncut_since.get() != 0) {
    flags |= Mark::kWithinGap;
  }
  if (end >= live.next_mark.get()) mark_step(thread, cell, since, thread->begin, end, flags);
}

}  // namespace

Thread* slow::open_gate(Caller caller, Domain domain) {
  Thread* thread = current_thread;
  switch (thread->gate) {
    case kClosed:
      // Before our own constructor, such a call may come from an allocator that is starting up.
      if (is_everyday(domain) && !is_loaded()) return nullptr;
      if (thread->details != nullptr || (!is_everyday(domain) && !start())) return nullptr;
      return registered_thread();
    case kPolling:
      thread->gate = caller.sp;
      end_quick_polls(thread);
      return thread;
    case kInCountedRegion:
      thread->gate = caller.sp;
      std::atomic_signal_fence(std::memory_order_seq_cst);
      time_counted_regions(thread);
      return thread;
    case kSplitCall:
    case kIgnored:
      return nullptr;
    default:
      if (!call_was_abandoned(thread, caller)) return nullptr;
      // When it ended is unknown, so it is counted and its time goes to the gap.
      if (const uint32_t site = thread->live->open_site.get()) {
        add_aside(thread, {.kind = format::CellKind::counted, .site = site}, 0, 0);
        thread->live->open_site.set(0);
      }
      if (thread->region_budget != nullptr) time_counted_regions(thread);
      return thread;
  }
}

void set_alarm(Time (*alarm)(const Thread& thread)) {
  current_thread->details->alarm = alarm;
  current_thread->attention = 0;
}

bool slow::attend(Thread* thread) {
  ThreadDetails& details = *thread->details;
  Recording& recording = *details.recording;
  if (thread->begin >= details.next_probe) run_speed_probe(thread);
  // Set first: a request from another thread after this store is not lost.
  thread->attention =
      std::min(details.next_probe, details.alarm != nullptr ? details.alarm(*thread) : INT64_MAX);

  if (!heed_observer(recording)) {
    thread->gate = kClosed;
    if (!is_hands_off()) print_pending_warning();
    return false;
  }
  do_chores(thread);
  add_postponed_calls(thread);
  if (thread->live->first_begin.get() == 0) {
    thread->last_end = thread->begin;
    thread->live->first_begin.publish(thread->begin);
  }
  if (recording.paused) {
    // Calls that are only counted have left the gap open, and it is no part of the pause.
    if (is_spared(thread) && !details.was_paused)
      add_step(thread, format::CellKind::paused, 0, thread->begin, {});
    details.was_paused = true;
    thread->attention = 0;
    reopen_gate(thread);
    return false;
  }
  if (recording.live->uses_pmu.get() || recording.live->counts() != nullptr) count_gap(thread);
  if (details.was_paused) record_pause(thread);
  if (!recording.traced) thread->extras &= ~kTraced;
  if (details.paths.code_generation != recording.live->code_generation) reset_paths(thread);
  reconsider_short_paths(thread);
  arm_listener(thread);
  return true;
}

format::LiveCell* slow::finish_extras(Thread* thread, format::LiveCell* cell, Time end,
                                      const Work& work) {
  ThreadDetails& details = *thread->details;
  if ((thread->extras & kCounted) != 0) cell = count_step(thread, cell, end > thread->begin);
  mark_finished_step(thread, cell, end);
  if (work.peer >= 0 && ends_polling_loop(thread)) add_waited(work.peer, details.polling.waited);
  if ((thread->extras & kTraced) != 0) trace_step(thread, cell, thread->begin, end, work.bytes, 1);
  if ((thread->extras & kListenedTo) != 0) tell_of_end(thread);
  thread->extras &= kLastingExtras;
  return cell;
}

}  // namespace lagline::recorder
