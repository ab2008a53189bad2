// How a probe records a call. This is the hot path: no lock, no allocation, no system call.
//
//   Thread* thread = enter(kSend, LAGLINE_CALLER(), peer, group);
//   const int result = real_send(...);
//   if (thread) leave(thread, {.bytes = bytes, .peer = peer, .object = group, .sent = true});
//
// Every function here keeps errno.
#pragma once

#include "format/timeline_records.h"
#include "recorder/clock.h"
#include "recorder/thread.h"

/// Must stand in the function that the program called or that an entry point jumped to, or in one
/// that is always inlined there.
#define LAGLINE_CALLER()                                                                 \
  (::lagline::recorder::Caller{reinterpret_cast<uintptr_t>(__builtin_return_address(0)), \
                               reinterpret_cast<uintptr_t>(__builtin_dwarf_cfa())})

namespace lagline::recorder {

/// What a finished call did.
struct Work {
  uint64_t bytes = 0;
  /// Whom it may have waited for.
  int32_t peer = format::kNoPeer;
  uint32_t object = 0;
  /// It sent exactly one message, of `bytes`, to `peer`. For anything else, use add_sent().
  bool sent = false;
};

namespace slow {
Thread* open_gate(Caller caller, Domain domain);
bool attend(Thread* thread);
KnownPath* find_path(Thread* thread, const Name& name, Caller caller);
format::LiveCell* find_successor(Thread* thread, format::CellKey key, uint64_t bytes);
format::LiveCell* finish_extras(Thread* thread, format::LiveCell* cell, Time end, const Work& work);
void record_transfer(Thread* thread, const format::Envelope& envelope);
void leave_empty_poll(Thread* thread);
void end_quick_polls_with_find(Thread* thread, const Name& name, Caller caller);
[[gnu::visibility("hidden")]] extern std::atomic<uint32_t> transfer_threshold;
}  // namespace slow

/// `at_once`: the probe has just ended a step, whose reading of the clock will do.
enum class Follows : bool { later, at_once };

/// Ends the gap and closes the gate. Returns null if the call is not to be recorded.
[[gnu::always_inline]] inline Thread* begin_step(Caller caller, const Domain& domain = Domain::user,
                                                 Follows follows = Follows::later) {
  Thread* thread = current_thread;
  if (thread->gate != kOpen) [[unlikely]] {
    follows = Follows::later;
    thread = slow::open_gate(caller, domain);
    if (thread == nullptr) return nullptr;
  }
  thread->gate = caller.sp;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  // The program's own work has mostly pushed the cell out of the caches; the call hides the wait.
  __builtin_prefetch(&thread->next_cell->key);
  __builtin_prefetch(&thread->next_cell->successor);
  if (follows == Follows::at_once &&
      thread->last_end < thread->attention.load(std::memory_order_relaxed)) {
    thread->begin = thread->last_end;
    return thread;
  }
  thread->begin = ticks();
  if (thread->begin >= thread->attention.load(std::memory_order_relaxed)) [[unlikely]] {
    if (!slow::attend(thread)) return nullptr;
  }
  return thread;
}

[[gnu::always_inline]] inline uint32_t find_site(Thread* thread, const Name& name, Caller caller) {
  KnownPath* path = thread->path->successor;
  if (!path->matches(name, caller)) [[unlikely]] {
    path = slow::find_path(thread, name, caller);
  }
  thread->path = path;
  return path->site;
}

/// Adds the step that ends at `end` to its cell. The gate stays closed.
[[gnu::always_inline]] inline void add_step(Thread* thread, format::CellKind kind, uint32_t site,
                                            Time end, const Work& work) {
  using format::CellKey;
  CellKey key = CellKey::of({.kind = kind,
                             .site = site,
                             .size = format::size_bucket(work.bytes),
                             .peer = work.peer,
                             .object = work.object});
  key.place |= thread->place;
  format::LiveCell* cell = thread->next_cell;
  if (((cell->key.place ^ key.place) | (cell->key.target ^ key.target)) != 0) [[unlikely]] {
    cell = slow::find_successor(thread, key, work.bytes);
  }
  thread->last_cell = cell;
  thread->next_cell = cell->successor.get();
  if (thread->extras != 0 || end >= thread->live->next_mark.get()) [[unlikely]] {
    cell = slow::finish_extras(thread, cell, end, Work(work));
  }

  const Time gap = thread->begin - thread->last_end;
  const Time call = end - thread->begin;
  const uint64_t count = cell->count.get();
  cell->gap.add(gap);
  cell->call.add(call);
  cell->bytes.add(work.bytes);
  cell->recent[count % format::kSamplesPerRow].gap.set(gap);
  cell->recent[count % format::kSamplesPerRow].call.set(call);
  cell->recent[count % format::kSamplesPerRow].end.set(end);
  cell->count.publish(count + 1);

  constexpr uint64_t kFromBits = uint64_t{format::kMaxSites - 1} << CellKey::kFromShift;
  thread->place = (thread->place & ~kFromBits) | uint64_t{site} << CellKey::kFromShift;
  thread->last_end = end;
  format::LiveThread* live = thread->live;
  live->last_site.set(site);
  live->last_end.publish(end);
}

[[gnu::always_inline]] inline void reopen_gate(Thread* thread) {
  std::atomic_signal_fence(std::memory_order_seq_cst);
  thread->gate = kOpen;
}

/// Begins a call. `peer` and `object` are shown if the call never ends. Returns null if the call is
/// not recorded: recording is off or paused, or the thread is inside another call.
[[gnu::always_inline]] inline Thread* enter(const Name& name, Caller caller,
                                            int32_t peer = format::kNoPeer, uint32_t object = 0,
                                            Follows follows = Follows::later) {
  Thread* thread = begin_step(caller, name.domain, follows);
  if (thread == nullptr) return nullptr;
  format::LiveThread* live = thread->live;
  live->open_since.set(thread->begin);
  live->peer.set(peer);
  live->object.set(object);
  live->awaited_count.set(0);
  live->open_domain.set(name.domain);
  live->open_site.publish(find_site(thread, name, caller));
  return thread;
}

/// Ends the call that enter() or poll() returned `thread` for.
[[gnu::always_inline]] inline void leave(Thread* thread, const Work& work = {}) {
  // The call forked and this is the child.
  if (thread->gate == kClosed) [[unlikely]] {
    return;
  }
  add_step(thread, work.sent ? format::CellKind::send : format::CellKind::call, thread->path->site,
           ticks(), work);
  thread->live->open_site.set(0);
  reopen_gate(thread);
}

/// enter() for a probe that hears of a call's start and end in separate callbacks. Nothing more is
/// recorded on the thread until leave().
[[gnu::always_inline]] inline Thread* enter_split(const Name& name, Caller caller,
                                                  Follows follows = Follows::later) {
  Thread* thread = enter(name, caller, format::kNoPeer, 0, follows);
  if (thread != nullptr) thread->gate = kSplitCall;
  return thread;
}

[[gnu::always_inline]] inline uintptr_t quick_poll_key(const Name& name, Caller caller) {
  return caller.pc ^ reinterpret_cast<uintptr_t>(&name);
}

/// The slot that holds this key, or else the free one where it belongs. One is always free.
[[gnu::always_inline]] inline QuickPoll& quick_poll_for(Thread* thread, uintptr_t key) {
  QuickPoll* quick = &thread->quick_polls[key % std::size(thread->quick_polls)];
  while (__builtin_expect(quick->key != key, false) && quick->key != 0) {
    if (++quick == std::end(thread->quick_polls)) quick = thread->quick_polls;
  }
  return *quick;
}

/// A poll that is only counted.
struct OpenPoll {
  Thread* thread;
  format::LiveCell* cell;
};

/// The fast half of a poll. If the thread is in a tight polling loop at this site, returns what to
/// pass on to quick_poll_was_empty() or to drop for quick_poll_found(). If its cell is null, use
/// enter(), and then leave() or leave_empty_poll().
[[gnu::always_inline]] inline OpenPoll try_quick_poll(const Name& name, Caller caller) {
  Thread* thread = current_thread;
  if (__builtin_expect(thread->gate != kPolling, false)) return {};
  const uintptr_t key = quick_poll_key(name, caller);
  const QuickPoll& quick = quick_poll_for(thread, key);
  if (__builtin_expect(quick.key != key || thread->polls_left == 0, false)) return {};
  --thread->polls_left;
  thread->gate = caller.sp;
  // Saves the caller its test.
  if (quick.cell == nullptr) __builtin_unreachable();
  return {thread, quick.cell};
}

[[gnu::always_inline]] inline void quick_poll_was_empty(OpenPoll poll) {
  poll.cell->count.add(1);
  poll.thread->gate = kPolling;
}

/// Turns a quick poll that found something into an open call, for leave().
[[gnu::always_inline]] inline Thread* quick_poll_found(const Name& name, Caller caller) {
  slow::end_quick_polls_with_find(current_thread, name, caller);
  return current_thread;
}

/// Ends a poll that was entered and found nothing.
inline void leave_empty_poll(Thread* thread) { slow::leave_empty_poll(thread); }

/// Whether this thread is inside a recorded call, after enter() has returned null.
inline bool inside_call() {
  return current_thread->gate == kSplitCall || current_thread->gate > kIgnored;
}

// ---- Between enter() and leave() ----

/// When the open call began.
inline Time call_begin(const Thread* thread) { return thread->begin; }
/// How long the open call has taken so far, with the polling loop that it ends.
Time waited_so_far(const Thread* thread);

/// Says what the open call sends or receives, in case it never ends.
inline void address_call(Thread* thread, format::TransferKind kind, format::Address address) {
  format::LiveAddress& live =
      kind == format::TransferKind::send ? thread->live->sent : thread->live->received;
  live.site.set(thread->path->site);
  live.peer.set(address.peer);
  live.context.set(address.context);
  live.tag.set(address.tag);
}

/// Names one of the peers of a call entered with kSeveralPeers, in case it never ends.
inline void add_awaited(Thread* thread, int32_t peer) {
  const uint32_t count = thread->live->awaited_count.get();
  if (count == format::kMaxAwaited) return;
  thread->live->awaited[count].set(peer);
  thread->live->awaited_count.publish(count + 1);
}

/// Counts a message for the matrix, where `Work::sent` cannot. Also valid inside another call.
void add_sent(int32_t peer, uint64_t bytes);
/// Gives `peer` a share of the waiting in a call that ends with kSeveralPeers.
void add_waited(int32_t peer, Time time);

/// Whether add_transfer() would keep this transfer, which mostly it does not.
[[gnu::always_inline]] inline bool wants_transfer(const Thread* thread, uint32_t context,
                                                  uint32_t sequence) {
  return (thread->extras & kTraced) != 0 ||
         format::sample_hash(context, sequence) <=
             slow::transfer_threshold.load(std::memory_order_relaxed);
}

/// Says that the open call has completed one side of a message or a collective.
[[gnu::always_inline]] inline void add_transfer(Thread* thread, const format::Envelope& envelope) {
  if (wants_transfer(thread, envelope.context, envelope.sequence)) [[unlikely]] {
    slow::record_transfer(thread, format::Envelope(envelope));
  }
}

// ---- At any time ----

/// Counts something that is no step: a call inside another call, or a range that does not nest.
void add_counted(const Name& name, uint64_t bytes = 0, Time time = 0);

/// Runs `alarm` as this thread, which must be recorded, begins its next step. It returns a time,
/// and runs again at the first step after that or sooner.
void set_alarm(Time (*alarm)(const Thread& thread));

/// Fills `frames` with this thread's callers, innermost first, and returns how many. Slow: it is
/// for a probe whose callback lies some frames below the program's call, to learn how many.
size_t unwind(std::span<Caller> frames);

/// Opens a region or kernel on this thread; `bytes` goes into its total and its class. Ignored
/// inside a call, as its end then is.
void begin_region(const Name& name, Caller caller, uint64_t bytes = 0);
/// Ends this thread's innermost open region of that domain and role. Returns false if there is
/// none.
bool end_region(Domain domain, Role role, Caller caller);
/// The id of this thread's innermost open region, or 0.
inline uint32_t current_region() { return region_of(current_thread->place); }

}  // namespace lagline::recorder
