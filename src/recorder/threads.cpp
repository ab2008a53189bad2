// Gives each thread of the program its state, from its first call, or from when the helper finds
// it busy, to its end.
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "recorder/keep_errno.h"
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
  if (thread->gate == kPolling) end_quick_polls(thread);
  thread->details->counters.close();
  current_thread = &ignored_thread;
  thread->live->open_site.set(0);
  thread->live->ended.publish(true);
}

Thread* new_thread(Recording& recording, uint32_t number) {
  auto* memory = static_cast<ThreadMemory*>(reserve_wiped_on_fork(sizeof(ThreadMemory)));
  if (memory == nullptr) return nullptr;
  Thread* thread = &memory->thread;
  ThreadDetails* details = &memory->details;
  thread->live = &recording.live->threads[number];
  thread->last_cell = thread->next_cell = thread->cells = recording.live->cells;
  thread->details = details;
  thread->switch_head = SwitchRing::idle_head();
  details->recording = &recording;
  details->number = number;
  if (recording.traced) {
    details->trace_ring = number < format::kSharedTraceRings
                              ? recording.live->traces[number]
                              : reserve_zeroed<format::TraceEntry>(format::kTraceRingEntries);
  }
  return thread;
}

/// Once all numbers are given out, a new thread carries on an ended one's steps after a pause.
Thread* take_over_ended_thread(Recording& recording) {
  for (std::atomic<Thread*>& entry : recording.threads) {
    Thread* thread = entry;
    if (!thread->live->ended.acquire()) continue;
    thread->details->was_paused = thread->details->first_begin != 0;
    thread->details->counters = {};
    thread->details->regions.depth = thread->details->regions.too_deep = 0;
    return thread;
  }
  return nullptr;
}

Thread* thread_with_tid(Recording& recording, int32_t tid) {
  for (uint32_t number = recording.live->thread_count.get(); number-- > 0;) {
    Thread* thread = recording.threads[number];
    if (thread->details->tid == tid) return thread;
  }
  return nullptr;
}

void add_thread(Recording& recording, Thread* thread) {
  const uint32_t number = thread->details->number;
  recording.threads[number] = thread;
  recording.live->thread_count.publish(number + 1);
}

Thread* register_thread(Recording& recording) {
  const Guard guard{recording.threads_lock};
  if (!guard) return nullptr;
  if (!has_exit_key) has_exit_key = pthread_key_create(&exit_key, on_thread_exit) == 0;
  const uint32_t count = recording.live->thread_count.get();
  const int32_t tid = syscall(SYS_gettid);
  Thread* thread = thread_with_tid(recording, tid);
  if (thread == nullptr || !thread->details->adopted) {
    thread = count < format::kMaxThreads ? new_thread(recording, count)
                                         : take_over_ended_thread(recording);
  }
  if (thread == nullptr) return nullptr;

  thread->details->adopted = false;
  thread->gate = kOpen;
  thread->attention = 0;
  thread->place = format::CellKey::of({.thread = thread->details->number}).place;
  thread->extras = thread->details->trace_ring != nullptr ? uint32_t{kTraced} : 0;
  thread->details->tid = tid;
  thread->live->region.set(0);
  thread->live->ended.set(false);
  reset_paths(thread);
  if (thread->details->number == count) add_thread(recording, thread);
  if (has_exit_key) pthread_setspecific(exit_key, &exit_key);
  wake_helper(recording);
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

void ignore_this_thread() { current_thread = &ignored_thread; }

void heed_this_thread() { current_thread = &unseen_thread; }

bool adopt_thread(Recording& recording, int32_t tid) {
  const Guard guard{recording.threads_lock};
  const uint32_t count = recording.live->thread_count.get();
  if (!guard || thread_with_tid(recording, tid) != nullptr) return false;
  // The rest is for threads that make calls.
  Thread* thread = count < format::kMaxThreads / 4 * 3 ? new_thread(recording, count) : nullptr;
  if (thread == nullptr) {
    note("the program had too many threads; later ones that made no call were not watched");
    return false;
  }
  thread->details->tid = tid;
  thread->details->adopted = true;
  add_thread(recording, thread);
  return true;
}

void forget_thread_after_fork() {
  if (current_thread->gate != kIgnored && current_thread != &unseen_thread) {
    current_thread->gate = kClosed;
  }
  current_thread = &unseen_thread;
}

void call_attention(Recording& recording) {
  for (uint32_t i = 0; i < recording.live->thread_count.acquire(); ++i) {
    recording.threads[i].load()->attention = 0;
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
