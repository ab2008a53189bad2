// Polls that find nothing.
//
// Timing each of millions of polls a second would cost more than the polls. But a program that
// computes between polls must not have that counted as waiting. So polls are timed like any call
// until a site has shown itself to be a tight loop; then they are only counted, in runs of some
// tens of microseconds. A run that takes much longer than its polls can have taken held
// computation: the excess goes to the gap, and the site has to prove itself again, for longer each
// time. Runs that go well shorten the proof, or a long job's rare stalls would end up timing all.
#include <algorithm>
#include <utility>

#include "recorder/listener.h"
#include "recorder/thread_details.h"

namespace lagline::recorder {
namespace {

using format::CellKind;

constexpr uint16_t kFirstProof = 16;
constexpr uint16_t kLongestProof = 4096;
constexpr float kShortestRun = 16;
constexpr float kLongestRun = 1024;

bool gap_was_tight(const Thread* thread) {
  return thread->begin - thread->last_end <= thread->details->recording->thresholds.tight_gap;
}

/// Gives the first `time` after the last step to the run's polls.
void close_run(Thread* thread, Time time, uint32_t polls) {
  if (polls == 0) return;
  PollingLoop& loop = thread->details->polling;
  loop.cell->call.add(time);
  loop.waited += time;
  const Time end = thread->last_end + time;
  // Counts cannot be split: they go to whichever of the polls and the gap took longer.
  if ((thread->extras & kCounted) != 0 && time > ticks() - end) {
    thread->details->counters.end_step(counts_of(thread, loop.cell), true);
  }
  if ((thread->extras & kTraced) != 0)
    trace_step(thread, loop.cell, thread->last_end, end, 0, polls);
  if (end >= thread->live->next_mark.get()) {
    mark_step(thread, loop.cell, thread->last_end, thread->last_end, end);
  }
  thread->last_end = end;
  thread->live->last_end.publish(end);
}

void begin_run(Thread* thread) {
  PollingLoop& loop = thread->details->polling;
  const KnownPath& path = *thread->path;
  // A trace has one event for a run, and so one site.
  const auto is_free = [](const QuickPoll& quick) { return quick.key == 0; };
  if (!std::exchange(loop.had_run, true) || (thread->extras & kTraced) != 0 ||
      std::ranges::count_if(thread->quick_polls, is_free) < 2) {
    for (QuickPoll& quick : thread->quick_polls) quick.key = 0;
  }
  format::CellKey key = format::CellKey::of({.kind = CellKind::empty_poll, .site = path.site});
  key.place |= thread->place;
  loop.cell = find_cell(thread, key, 0);
  const uintptr_t quick_key = quick_poll_key(*path.name, path.caller);
  quick_poll_for(thread, quick_key) = {quick_key, loop.cell};
  const auto run_time = static_cast<float>(thread->details->recording->thresholds.poll_run);
  loop.budget =
      static_cast<uint32_t>(std::clamp(run_time / loop.period, kShortestRun, kLongestRun));
  thread->polls_left = loop.budget;
  thread->live->open_since.set(loop.begin);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  thread->gate = kPolling;
}

/// The most that so many polls can have taken, with an allowance for an interrupt.
Time longest_for(const ThreadDetails& details, uint32_t polls) {
  return 2 * static_cast<Time>(polls * details.polling.period) +
         details.recording->thresholds.poll_run;
}

void ask_for_longer_proof(KnownPath& path) {
  path.tight_polls = 0;
  path.tight_polls_needed =
      std::clamp<int>(2 * path.tight_polls_needed, 2 * kFirstProof, kLongestProof);
}

/// The time of a run that used up its polls.
Time time_of_full_run(Thread* thread, Time elapsed) {
  ThreadDetails& details = *thread->details;
  PollingLoop& loop = details.polling;
  const auto expected = static_cast<Time>(loop.budget * loop.period);
  KnownPath& path = *thread->path;
  if (elapsed <= longest_for(details, loop.budget)) {
    // It takes about eleven good runs to make up for a bad one.
    path.tight_polls_needed -= path.tight_polls_needed / kFirstProof;
    loop.period = std::max(1.0F, 1.0F * elapsed / loop.budget);
    return elapsed;
  }
  // Or the thread lost its core, which only the observer sees. It then gives that time to the
  // polls.
  ask_for_longer_proof(path);
  thread->extras |= kAfterStall;
  return expected;
}

}  // namespace

bool ends_polling_loop(const Thread* thread) {
  return (thread->extras & kAfterPolls) != 0 && gap_was_tight(thread);
}

Time waited_so_far(const Thread* thread) {
  return ticks() - thread->begin +
         (ends_polling_loop(thread) ? thread->details->polling.waited : 0);
}

void slow::leave_empty_poll(Thread* thread) {
  if (thread->gate == kClosed) return;
  const Time end = ticks();
  PollingLoop& loop = thread->details->polling;
  KnownPath& path = *thread->path;
  const bool continues_loop = ends_polling_loop(thread);
  const uint16_t needed = std::max(path.tight_polls_needed, kFirstProof);
  if (!continues_loop) {
    if ((thread->extras & kAfterPolls) != 0) path.tight_polls = 0;
    loop.begin = thread->begin;
    if ((thread->extras & kAfterStall) == 0) loop.waited = 0;
    loop.had_run = false;
  } else if (path.tight_polls < needed) {
    ++path.tight_polls;
    loop.period = std::max(1.0F, static_cast<float>(end - thread->last_end));
  }
  loop.waited += end - thread->begin;

  add_step(thread, CellKind::empty_poll, path.site, end, {});
  thread->extras |= kAfterPolls;
  // A loop's first poll proves nothing: a site that spun last time may now compute between polls.
  if (continues_loop && path.tight_polls >= needed && !has_listener()) {
    begin_run(thread);
  } else {
    thread->live->open_site.set(0);
    reopen_gate(thread);
  }
}

void end_quick_polls(Thread* thread) {
  const PollingLoop& loop = thread->details->polling;
  const uint32_t polls = loop.budget - thread->polls_left;
  const Time elapsed = ticks() - thread->last_end;
  close_run(thread,
            thread->polls_left == 0 ? time_of_full_run(thread, elapsed)
                                    : std::min(elapsed, static_cast<Time>(polls * loop.period)),
            polls);
  thread->live->open_site.set(0);
}

void slow::end_quick_polls_with_find(Thread* thread, const Name& name, Caller caller) {
  if (thread->gate == kClosed) return;
  // What the empty polls cannot have taken went to the one that found something.
  const PollingLoop& loop = thread->details->polling;
  const uint32_t polls = loop.budget - thread->polls_left - 1;
  const Time elapsed = ticks() - thread->last_end;
  close_run(thread, std::min(elapsed, static_cast<Time>(polls * loop.period)), polls);
  thread->begin = thread->last_end;
  thread->live->open_site.publish(find_site(thread, name, caller));
  // Or it was computation, which only timed polls can tell.
  if (elapsed > longest_for(*thread->details, polls)) ask_for_longer_proof(*thread->path);
}

}  // namespace lagline::recorder
