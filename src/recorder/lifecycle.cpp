// When a recording starts and ends. It starts when the library is loaded. The child of a fork
// mostly becomes another program at once, so there it starts at the first intercepted call.
#include "recorder/lifecycle.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>

#include "recorder/helper.h"
#include "recorder/keep_errno.h"
#include "recorder/last_thread.h"
#include "recorder/own_threads.h"
#include "recorder/settings.h"
#include "recorder/setup.h"
#include "recorder/thread_details.h"
#include "recorder/warning.h"

namespace lagline::recorder {
namespace {

using format::Ending;

constinit Lock start_lock;
constinit std::atomic<bool> start_was_tried = false;
constinit std::atomic<Recording*> the_recording = nullptr;
/// The process that this memory belongs to, which the child of a vfork is not. 0 before loading.
constinit std::atomic<int32_t> owner_pid = 0;
constinit std::atomic<void (*)()> start_hooks[8] = {};
bool was_forked = false;
pthread_key_t main_thread_key;
bool has_main_thread_key = false;

void after_fork_in_child() {
  start_lock.reset();
  start_was_tried = false;
  the_recording = nullptr;
  owner_pid = getpid();
  was_forked = true;
  forget_own_threads_after_fork();
  forget_thread_after_fork();
  forget_label_lock_after_fork();
  if (has_main_thread_key) pthread_setspecific(main_thread_key, &main_thread_key);
}

void on_main_thread_exit(void* /*unused*/) {
  if (own_recording() != nullptr && !exit_after_last_thread()) {
    set_source("recorder", false, "the main thread called pthread_exit");
    finish_recording(Ending::stopped, 0);
  }
  start_was_tried = true;
}

/// An exit handler that a preloaded library registers this early runs after all destructors, some
/// of which call MPI_Finalize.
[[gnu::constructor]] void on_library_load() {
  const KeepErrno keep;
  settings();
  on_exit([](int status, void* /*unused*/) { finish_recording(Ending::exit, status & 0xFF); },
          nullptr);
  pthread_atfork(nullptr, nullptr, after_fork_in_child);
  has_main_thread_key = pthread_key_create(&main_thread_key, on_main_thread_exit) == 0;
  if (has_main_thread_key && syscall(SYS_gettid) == getpid()) {
    pthread_setspecific(main_thread_key, &main_thread_key);
  }
  owner_pid = getpid();
  registered_thread();
}

void try_to_start(bool alone) {
  const KeepErrno keep;
  if (owner_pid != 0 && owner_pid != getpid()) return;
  const Guard guard{start_lock};
  if (!guard || start_was_tried) return;
  const bool has_run = settings().selection != Selection::skipped &&
                       (settings().run[0] != '\0' || (alone && make_own_run()));
  if (Recording* recording = has_run ? set_up_recording(was_forked) : nullptr) {
    the_recording = recording;
    start_was_tried = true;
    if (start_helper(*recording)) {
      for (const std::atomic<void (*)()>& entry : start_hooks) {
        if (void (*hook)() = entry) hook();
      }
    } else {
      // A sandbox may forbid threads to a process that nobody asked about.
      recording->active = false;
      if (!recording->on_trial) stop_recording(*recording, "cannot start a thread to record with");
      remove_mapping(*recording->live);
    }
  }
  start_was_tried = true;
  print_pending_warning();
}

void start_if_wanted(bool alone) {
  if (!start_was_tried.load(std::memory_order_acquire) && (alone || settings().run[0] != '\0')) {
    try_to_start(alone);
  }
}

}  // namespace

Recording* active_recording() {
  Recording* recording = the_recording.load(std::memory_order_acquire);
  return recording != nullptr && recording->active.load(std::memory_order_relaxed) ? recording
                                                                                   : nullptr;
}

Recording* own_recording() {
  Recording* recording = active_recording();
  return recording != nullptr && recording->pid == getpid() ? recording : nullptr;
}

Recording* started_recording() {
  start_if_wanted(false);
  return active_recording();
}

bool start(bool alone) {
  start_if_wanted(alone);
  if (Recording* recording = active_recording()) keep_recording(*recording);
  return active_recording() != nullptr;
}

void keep_recording(Recording& recording) {
  if (!recording.on_trial.load(std::memory_order_relaxed)) return;
  const KeepErrno keep;
  const uint32_t drains_seen = recording.drains;
  if (recording.on_trial.exchange(false) && !on_helper_thread()) {
    wait_for_drain(recording, drains_seen);
  }
}

bool is_loaded() { return owner_pid.load(std::memory_order_relaxed) != 0; }

void at_start(void (*hook)()) {
  add_once(start_hooks, hook);
  // Another library's constructor may have made a call already.
  if (active_recording() != nullptr) hook();
}

bool tracing() {
  const Recording* recording = active_recording();
  return recording != nullptr && recording->traced;
}

void stop_recording(Recording& recording, std::string_view reason) {
  set_warning(reason);
  recording.active = false;
  call_attention(recording);
  wake_all(recording.drains);
}

void at_finish(void (*hook)()) {
  Recording* recording = started_recording();
  if (recording != nullptr) add_once(recording->finish_hooks, hook);
}

void expect_abort(int code) {
  if (Recording* recording = own_recording()) {
    recording->live->ending_code.set(code);
    recording->live->ending.set(Ending::abort_call);
  }
}

void finish_recording(Ending ending, int code) {
  const KeepErrno keep;
  if (Recording* recording = own_recording()) {
    if (recording->live->ending.get() != Ending::abort_call) {
      recording->live->ending_code.set(code);
      recording->live->ending.set(ending);
    }
    // After _exit, which a signal handler may call, other libraries must be left alone.
    for (std::atomic<void (*)()>& entry : recording->finish_hooks) {
      void (*hook)() = entry.exchange(nullptr);
      if (hook != nullptr && ending != Ending::immediate_exit) hook();
    }
    if (current_thread->gate == kPolling) {
      end_quick_polls(current_thread);
      reopen_gate(current_thread);
    }
    recording->finishing = true;
    wake_helper(*recording);
    // If the file system hangs, the mapping stays for a salvage.
    constexpr int64_t kPatienceNs = 10'000'000'000;
    constexpr int kMostWakeUps = 1000;
    const int64_t deadline_ns = monotonic_ns() + kPatienceNs;
    for (int i = 0; i < kMostWakeUps && recording->helper_done == 0 && monotonic_ns() < deadline_ns;
         ++i) {
      wait_while(recording->helper_done, 0, kPatienceNs / 100);
    }
  }
  print_pending_warning();
}

bool give_up_thread(std::string_view reason) {
  const Recording* recording = own_recording();
  if (recording == nullptr) return false;
  const KeepErrno keep;
  set_source("recorder", false, reason);
  finish_recording(Ending::stopped, 0);
  constexpr int kMostPauses = 1000;
  for (int i = 0; i < kMostPauses && thread_exists(helper_tid()); ++i) pause_for(1'000'000);
  return true;
}

/// For `lagline doctor`: a whole recording of nothing, in which every witness gets tried.
LAGLINE_EXPORT void lagline_check_recorder() {
  registered_thread();
  finish_recording(Ending::immediate_exit, 0);
}

}  // namespace lagline::recorder
