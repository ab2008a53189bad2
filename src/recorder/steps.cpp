// The rare parts of beginning and ending a step.
#include <algorithm>
#include <csignal>

#include "recorder/keep_errno.h"
#include "recorder/lifecycle.h"
#include "recorder/observer.h"
#include "recorder/speed_probe.h"
#include "recorder/thread_details.h"
#include "recorder/warning.h"

namespace lagline::recorder {
namespace {

bool on_signal_stack() {
  const KeepErrno keep;
  stack_t stack{};
  return sigaltstack(nullptr, &stack) == 0 && (stack.ss_flags & SS_ONSTACK) != 0;
}

/// Whether an exception or a longjmp has left the open call without our seeing it.
[[gnu::no_sanitize_address]] bool call_was_abandoned(const Thread* thread, Caller caller) {
  const uintptr_t open_sp = thread->gate;
  if (caller.sp >= open_sp) return !on_signal_stack();
  // Deeper on the stack: this is a call within the open one only while its return address stands.
  constexpr uintptr_t kSameStackBytes = 1 << 20;
  const Caller& open = thread->path->caller;
  // A poll that is only counted may be at another site than `path`.
  if (open.sp == open_sp && open_sp - caller.sp < kSameStackBytes &&
      thread->live->open_site.get() != 0 && !thread->live->is_in_polling_loop()) {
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
  take_off_core(thread, false);
  thread->extras &= kLastingExtras;
  add_step(thread, format::CellKind::paused, 0, resumed, {});
  thread->begin = resumed;
  thread->details->was_paused = false;
}

void run_speed_probe(Thread* thread) {
  ThreadDetails& details = *thread->details;
  details.next_probe = thread->begin + details.recording->thresholds.probe_period;
  if (!details.recording->probes_speed) return;
  const Time time = time_speed_probe();
  details.probe_time.add(time);
  details.asides.add(kProbeAttempts * time);
  details.probes.publish(details.probes.get() + 1);
  thread->begin = ticks();
}

void count_gap(Thread* thread) {
  ThreadDetails& details = *thread->details;
  thread->extras &= ~kCounted;
  if (!details.counters.end_gap(thread->begin, details.recording->uses_pmu)) return;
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

/// Time off the core cannot exceed the fragment that it is given to.
OffCore within(OffCore off, Time fragment) {
  const int64_t most_ns = std::max<int64_t>(ns_for_ticks(fragment), 0);
  off.preempted_ns = std::min(off.preempted_ns, most_ns);
  off.blocked_ns = std::min(off.blocked_ns, most_ns - off.preempted_ns);
  return off;
}

}  // namespace

OffCore take_off_core(Thread* thread, bool in_call) {
  ThreadDetails& details = *thread->details;
  const OffCore before = details.off_core_seen;
  const Standing standing{in_call ? thread->path->site : thread->live->last_site.get(), in_call};
  if (!details.switches.try_read(standing, details.off_core_seen, thread->switch_head_seen))
    return {};
  return {details.off_core_seen.preempted_ns - before.preempted_ns,
          details.off_core_seen.blocked_ns - before.blocked_ns};
}

Thread* slow::open_gate(Caller caller, Domain domain) {
  Thread* thread = current_thread;
  switch (thread->gate) {
    case kClosed:
      // Before our own constructor, such a call may come from an allocator that is starting up.
      if (is_everyday(domain) && !is_loaded()) return nullptr;
      return thread->details == nullptr ? registered_thread() : nullptr;
    case kPolling:
      thread->gate = caller.sp;
      end_quick_polls(thread);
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
      return thread;
  }
}

bool slow::attend(Thread* thread) {
  ThreadDetails& details = *thread->details;
  Recording& recording = *details.recording;
  if (thread->begin >= details.next_probe) run_speed_probe(thread);
  // Set first: a request from another thread after this store is not lost.
  thread->attention = details.next_probe;

  if (!recording.active) {
    thread->gate = kClosed;
    print_pending_warning();
    return false;
  }
  if (details.first_begin.load(std::memory_order_relaxed) == 0) {
    thread->last_end = thread->begin;
    details.first_begin = thread->begin;
  }
  if (recording.paused) {
    details.was_paused = true;
    thread->attention = 0;
    reopen_gate(thread);
    return false;
  }
  if (recording.counts_steps) count_gap(thread);
  if (details.was_paused) record_pause(thread);
  if (!recording.traced) thread->extras &= ~kTraced;
  if (details.paths.code_generation != recording.code_generation) reset_paths(thread);

  if (has_switched(thread)) {
    const OffCore off = take_off_core(thread, false);
    details.gap_off_core.preempted_ns += off.preempted_ns;
    details.gap_off_core.blocked_ns += off.blocked_ns;
    thread->extras |= kWasOffCore;
  }
  arm_observer(thread);
  return true;
}

format::LiveCell* slow::finish_extras(Thread* thread, format::LiveCell* cell, Time end,
                                      const Work& work) {
  ThreadDetails& details = *thread->details;
  if ((thread->extras & kCounted) != 0) cell = count_step(thread, cell, end > thread->begin);
  if ((thread->extras & kWasOffCore) != 0) {
    const OffCore off = within(details.gap_off_core, thread->begin - thread->last_end);
    cell->gap_preempted_ns.add(off.preempted_ns);
    cell->gap_blocked_ns.add(off.blocked_ns);
    details.gap_off_core = {};
  }
  // A switch at a region's boundary, which takes no time, is left for the next gap.
  if (end > thread->begin && has_switched(thread)) {
    const OffCore off = within(take_off_core(thread, true), end - thread->begin);
    cell->call_preempted_ns.add(off.preempted_ns);
    cell->call_blocked_ns.add(off.blocked_ns);
  }
  if (work.peer >= 0 && ends_polling_loop(thread)) add_waited(work.peer, details.polling.waited);
  if ((thread->extras & kTraced) != 0) trace_step(thread, cell, thread->begin, end, work.bytes, 1);
  if ((thread->extras & kObserved) != 0) observe_end(thread);
  thread->extras &= kLastingExtras;
  return cell;
}

}  // namespace lagline::recorder
