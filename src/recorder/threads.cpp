// Gives each thread of the program its state, from its first call to its end.
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "recorder/hands_off.h"
#include "recorder/keep_errno.h"
#include "recorder/link.h"
#include "recorder/memory.h"
#include "recorder/thread_details.h"

namespace lagline::recorder {
namespace {

constinit Thread unseen_thread = {.gate = kClosed};
constinit Thread ignored_thread = {.gate = kIgnored};

pthread_key_t exit_key;
bool has_exit_key = false;

struct ThreadMemory {
  Thread thread;
  ThreadDetails details;
};

void on_thread_exit(void* /*unused*/) {
  // Other destructors of this round may still make calls; the next round is late enough.
  static __thread bool waited __attribute__((tls_model("initial-exec"))) = false;
  if (!waited) {
    waited = true;
    pthread_setspecific(exit_key, &exit_key);
    return;
  }
  Thread* thread = current_thread;
  if (thread->details == nullptr) return;
  if (!is_hands_off()) {
    close_last_gap(thread);
    if (thread->gate == kPolling) end_quick_polls(thread);
    thread->details->counters.close();
  }
  current_thread = &ignored_thread;
  thread->live->open_site.set(0);
  thread->live->ended.publish(true);
}

Thread* new_thread(Recording& recording, uint32_t number) {
  auto* memory = static_cast<ThreadMemory*>(reserve_wiped_on_fork(sizeof(ThreadMemory)));
  if (memory == nullptr) return nullptr;
  format::Live& live = *recording.live;
  Thread* thread = &memory->thread;
  ThreadDetails* details = &memory->details;
  thread->live = &live.threads[number];
  thread->last_cell = thread->next_cell = thread->cells = live.cells;
  thread->details = details;
  details->recording = &recording;
  details->number = number;
  if (recording.traced && number < live.trace_rings) details->trace_ring = live.trace_of(number);
  reset_paths(thread);
  recording.threads[number] = thread;
  return thread;
}

/// A new thread carries on an ended one's steps after a pause. Its known paths stay: threads that
/// come and go mostly get the same stacks.
Thread* take_over_ended_thread(Recording& recording) {
  // The latest first, so that a program's lasting threads keep their numbers to themselves.
  for (uint32_t number = recording.live->thread_count; number-- > 0;) {
    Thread* thread = recording.threads[number];
    if (thread == nullptr || !thread->live->ended.acquire()) continue;
    thread->details->was_paused = thread->live->first_begin.get() != 0;
    thread->details->counters = {};
    thread->details->regions.depth = thread->details->regions.too_deep = 0;
    thread->details->region_budget.depth = 0;
    return thread;
  }
  return nullptr;
}

/// The number that the observer gave this thread when it found it busy, or -1.
int32_t adopted_number(format::Live& live, int32_t tid) {
  for (uint32_t number = live.thread_count; number-- > 0;) {
    format::LiveThread& thread = live.threads[number];
    if (thread.tid == tid && thread.adopted.exchange(false)) return static_cast<int32_t>(number);
  }
  return -1;
}

Thread* find_place(Recording& recording, int32_t tid) {
  // A number of its own costs a thread some 50 microseconds, and there may be thousands of them.
  constexpr uint32_t kNumbersGivenFreely = 64;
  format::Live& live = *recording.live;
  int32_t number = adopted_number(live, tid);
  if (number < 0 && live.thread_count >= kNumbersGivenFreely) {
    if (Thread* thread = take_over_ended_thread(recording)) return thread;
  }
  if (number < 0) number = live.add_thread(*recording.board, tid, format::kMaxThreads, false);
  if (number < 0) return take_over_ended_thread(recording);
  Thread* thread = new_thread(recording, number);
  if (live.is_watched.get()) wake_observer(recording);
  return thread;
}

Thread* register_thread(Recording& recording) {
  const Guard guard{recording.threads_lock};
  if (!guard) return nullptr;
  if (!has_exit_key) has_exit_key = pthread_key_create(&exit_key, on_thread_exit) == 0;
  const int32_t tid = syscall(SYS_gettid);
  Thread* thread = find_place(recording, tid);
  if (thread == nullptr) return nullptr;

  thread->gate = kOpen;
  thread->attention = 0;
  thread->place = format::CellKey::of({.thread = thread->details->number}).place;
  thread->extras = thread->details->trace_ring != nullptr ? uint32_t{kTraced} : 0;
  thread->live->tid = tid;
  thread->live->region.set(0);
  thread->live->ended.set(false);
  std::atomic_thread_fence(std::memory_order_seq_cst);
  if (has_exit_key) pthread_setspecific(exit_key, &exit_key);
  return thread;
}

}  // namespace

__thread Thread* current_thread __attribute__((tls_model("initial-exec"))) = &unseen_thread;

Thread* registered_thread() {
  if (current_thread != &unseen_thread) {
    return current_thread->details != nullptr ? current_thread : nullptr;
  }
  Recording* recording = started_recording();
  if (recording == nullptr) return nullptr;

  const KeepErrno keep;
  // Whatever registering calls, and a signal handler meanwhile, must not register again.
  current_thread = &ignored_thread;
  Thread* thread = register_thread(*recording);
  if (thread == nullptr) {
    note("a thread was not recorded: too many run at once, or memory ran out");
    count_dropped(1);
    return nullptr;
  }
  current_thread = thread;
  return thread;
}

void close_own_gate() {
  if (current_thread->details != nullptr) current_thread->gate = kClosed;
  current_thread = &ignored_thread;
}

void forget_thread_after_fork() { current_thread = &unseen_thread; }

void call_attention(Recording& recording) {
  for (uint32_t i = 0; i < recording.live->thread_count; ++i) {
    if (Thread* thread = recording.threads[i]) thread->attention = 0;
  }
}

void set_paused(bool paused) {
  Recording* recording = started_recording();
  if (recording == nullptr) return;
  recording->paused = paused;
  call_attention(*recording);
  for (const std::atomic<void (*)(bool)>& entry : recording->pause_hooks) {
    if (void (*hook)(bool) = entry) hook(paused);
  }
}

void at_pause(void (*hook)(bool paused)) {
  if (Recording* recording = started_recording()) add_once(recording->pause_hooks, hook);
}

}  // namespace lagline::recorder
