// When a recording starts and ends. It starts when the library is loaded. The child of a fork
// mostly becomes another program at once, so there it starts at the first intercepted call. Among
// very many short processes it starts only in those that last; see may_start_at_once().
#include "recorder/lifecycle.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <cstring>

#include "recorder/denormals.h"
#include "recorder/hands_off.h"
#include "recorder/keep_errno.h"
#include "recorder/link.h"
#include "recorder/memory.h"
#include "recorder/modules.h"
#include "recorder/settings.h"
#include "recorder/setup.h"
#include "recorder/signal_state.h"
#include "recorder/spare_stack.h"
#include "recorder/thread_details.h"
#include "recorder/warning.h"

namespace lagline::recorder {
namespace {

using format::Arrival;
using format::Ending;

/// A start costs a process that has lived this long a few percent.
constexpr int64_t kDeferralNs = 5'000'000;

/// What the child of a fork begins afresh. It is kept together so that this takes one page.
struct Life {
  Lock start_lock;
  std::atomic<bool> start_was_tried = false;
  std::atomic<Recording*> recording = nullptr;
  /// The process that this memory belongs to, which the child of a vfork is not.
  std::atomic<int32_t> pid = 0;
  bool was_forked = false;
  /// When it told the board that it has come without a mapping. 0 if it has not.
  std::atomic<int64_t> announced_ns = 0;
  /// It has had its one chance to start at once, and missed it.
  std::atomic<bool> is_deferred = false;
  std::atomic<bool> has_lasted = false;
  std::atomic<bool> missed_a_call = false;
};

constinit Life life;
constinit std::atomic<bool> library_is_loaded = false;
constinit std::atomic<void (*)()> start_hooks[8] = {};

/// By a system call, since the vDSO would cost the child of a fork three page faults.
int64_t now_ns() { return format::kernel_clock_ns(CLOCK_MONOTONIC); }

int64_t life_ns() { return now_ns() - life.announced_ns; }

void announce(format::Board& board, Arrival::Kind kind) {
  life.announced_ns = now_ns();
  board.announce(life.pid, kind);
}

void after_fork_in_child() {
  if (is_hands_off()) return;
  life.start_lock.reset();
  life.start_was_tried = life.is_deferred = life.has_lasted = life.missed_a_call = false;
  life.recording = nullptr;
  life.pid = getpid();
  life.was_forked = true;
  wipe_memory_after_fork();
  forget_thread_after_fork();
  forget_label_lock_after_fork();
  if (format::Board* board = known_board()) announce(*board, Arrival::Kind::forked);
}

/// An exit handler that a preloaded library registers this early runs after all destructors, some
/// of which call MPI_Finalize.
[[gnu::constructor]] void on_library_load() {
  const KeepErrno keep;
  if (settings().selection == Selection::skipped) return;
  on_exit([](int status, void* /*unused*/) { finish_recording(Ending::exit, status & 0xFF); },
          nullptr);
  pthread_atfork(nullptr, nullptr, after_fork_in_child);
  prepare_modules();
  library_is_loaded = true;
  registered_thread();
}

bool is_kept_from_start(format::Board& board) {
  constexpr uint32_t kOwnProgramsKept = 8;
  if (life.was_forked) return false;
  return settings().selection == Selection::kept ||
         (settings().selection == Selection::users_own && board.programs_kept < kOwnProgramsKept &&
          board.programs_kept++ < kOwnProgramsKept);
}

void warn_of_no_board() {
  char buffer[128];
  set_warning(
      format::Text<200>("cannot make shared memory: %s", strerror_r(errno, buffer, sizeof buffer))
          .view());
}

void run_hooks(std::span<std::atomic<void (*)()>> hooks) {
  for (const std::atomic<void (*)()>& entry : hooks) {
    if (void (*hook)() = entry) hook();
  }
}

void begin_counting(format::Board& board, bool kept) {
  prepare_modules();
  Recording* recording = set_up_recording(board, life.was_forked, kept);
  if (recording == nullptr) {
    life.announced_ns = now_ns() - kDeferralNs;
    summon_observer(board);
    return format::ring(board.bell);
  }
  life.recording = recording;
  life.start_was_tried = true;
  introduce(*recording);
  if (life.missed_a_call) {
    set_source("recorder", true,
               "among many short processes, each counts its calls only after its first 5 ms");
  }
  run_hooks(start_hooks);
  // Counters must be open before the program starts its threads.
  if (!settings().counters.empty()) await_flag(*recording, recording->live->is_watched);
}

/// Returns false if the start is put off.
bool start_unless_deferred(bool is_urgent) {
  format::Board* board = join_board();
  if (board == nullptr) {
    on_spare_stack(warn_of_no_board);
    return true;
  }
  const bool kept = is_urgent || (!life.is_deferred && is_kept_from_start(*board));
  if (!kept && !life.is_deferred && !may_start_at_once(*board)) {
    life.is_deferred = true;
    if (life.announced_ns == 0) announce(*board, Arrival::Kind::deferred);
    if (start_is_put_off()) return false;
  }
  on_spare_stack([&] { begin_counting(*board, kept); });
  return true;
}

void try_to_start(bool alone, bool is_urgent) {
  const KeepErrno keep;
  const int32_t pid = getpid();
  if (life.pid != 0 && life.pid != pid) return;
  const Guard guard{life.start_lock};
  if (!guard || life.start_was_tried) return;
  life.pid = pid;
  if (alone && settings().destination.folder[0] == '\0') on_spare_stack(choose_own_run);
  if (!settings().has_run() || start_unless_deferred(is_urgent)) life.start_was_tried = true;
  print_pending_warning();
}

void start_if_wanted(bool alone, bool is_urgent) {
  if (life.start_was_tried.load(std::memory_order_acquire) || is_hands_off()) return;
  if ((alone || settings().has_run()) && (is_urgent || !start_is_put_off())) {
    try_to_start(alone, is_urgent);
  }
}

/// The observer cannot learn from outside how a process that it watches there has ended.
void announce_exit(int code) {
  format::Board* board = known_board();
  if (board != nullptr && life.announced_ns != 0 && life_ns() >= kDeferralNs &&
      life.pid == getpid()) {
    board->announce(life.pid, Arrival::Kind::exited, false, code);
  }
}

/// A filter may hold for all threads at once, and one of them may be just about to make a system
/// call of ours through libc. Given a core, that takes it microseconds.
void await_other_threads() {
  constexpr timespec kGrace{0, 10'000'000};
  const KeepErrno keep;
  pass_syscall(SYS_nanosleep, reinterpret_cast<long>(&kGrace));
}

void close_recording(Recording& recording) {
  recording.active = false;
  call_attention(recording);
}

}  // namespace

constinit std::atomic<bool> hands_off = false;

Recording* active_recording() {
  Recording* recording = life.recording.load(std::memory_order_acquire);
  return recording != nullptr && recording->active.load(std::memory_order_relaxed) ? recording
                                                                                   : nullptr;
}

Recording* own_recording() {
  Recording* recording = active_recording();
  return recording != nullptr && heed_observer(*recording) && recording->pid == getpid() ? recording
                                                                                         : nullptr;
}

Recording* started_recording() {
  start_if_wanted(false, false);
  return active_recording();
}

bool start_is_put_off() {
  if (life.start_was_tried) return false;
  // Asking what a descriptor is would cost the child of a fork more than all the rest.
  format::Board* board = known_board();
  if (!life.is_deferred && life.was_forked && board != nullptr && is_storm(*board)) {
    life.is_deferred = true;
  }
  if (!life.is_deferred || life.has_lasted) return false;
  life.has_lasted = life_ns() >= kDeferralNs;
  if (life.has_lasted) return false;
  life.missed_a_call = life.missed_a_call || library_is_loaded;
  if (board != nullptr && !board->put_off_a_start.get()) board->put_off_a_start.set(true);
  return true;
}

bool is_counting() { return active_recording() != nullptr; }

bool may_record() {
  return settings().has_run() && kUsualPrivateBytes <= affordable_private_memory() &&
         kUsualPrivateBytes <= affordable_address_space();
}

bool start(bool alone) {
  start_if_wanted(alone, true);
  if (Recording* recording = active_recording()) keep_recording(*recording);
  return active_recording() != nullptr;
}

void keep_recording(Recording& recording) {
  if (recording.live->kept.get()) return;
  recording.live->kept.set(true);
  wake_observer(recording);
}

bool is_loaded() { return library_is_loaded.load(std::memory_order_relaxed); }

void at_start(void (*hook)()) {
  add_once(start_hooks, hook);
  // Another library's constructor may have made a call already.
  if (active_recording() != nullptr) hook();
}

bool tracing() {
  const Recording* recording = active_recording();
  return recording != nullptr && recording->traced;
}

bool heed_observer(Recording& recording) {
  const format::Live& live = *recording.live;
  if (live.is_sandboxed.get()) {
    hands_off = true;
    hide_run_from_children();
    close_recording(recording);
  } else if (live.has_problem.acquire()) {
    set_warning({live.problem, strnlen(live.problem, sizeof live.problem)});
    close_recording(recording);
  } else if (live.trace_is_full.get()) {
    recording.traced = false;
  }
  return recording.active;
}

void at_finish(void (*hook)()) {
  Recording* recording = started_recording();
  if (recording != nullptr) add_once(recording->finish_hooks, hook);
}

void at_intervals(void (*hook)()) {
  Recording* recording = started_recording();
  if (recording != nullptr) add_once(recording->interval_hooks, hook);
}

void at_immediate_exit(void (*hook)()) {
  if (Recording* recording = active_recording()) recording->immediate_exit_hook = hook;
}

void run_interval_hooks(Recording& recording) { run_hooks(recording.interval_hooks); }

void expect_abort(int code) {
  if (Recording* recording = own_recording()) {
    run_interval_hooks(*recording);
    recording->live->ending_code.set(code);
    recording->live->ending.set(Ending::abort_call);
  }
}

void expect_exec(bool is_coming) {
  const KeepErrno keep;
  if (Recording* recording = own_recording()) {
    if (is_coming) run_interval_hooks(*recording);
    recording->live->ending_ticks.set(is_coming ? ticks() : 0);
    recording->live->ending.set(is_coming ? Ending::exec : Ending::unknown);
  }
}

void finish_recording(Ending ending, int code) {
  if (is_hands_off()) return;
  const KeepErrno keep;
  if (Recording* recording = own_recording()) {
    format::Live& live = *recording->live;
    if (live.ending.get() != Ending::abort_call) {
      live.ending_code.set(code);
      live.ending.set(ending);
    }
    for (std::atomic<void (*)()>& entry : recording->finish_hooks) {
      void (*hook)() = entry.exchange(nullptr);
      if (hook != nullptr && ending == Ending::exit) hook();
    }
    // A signal handler may call _exit, and other libraries must then be left alone.
    void (*last_hook)() = recording->immediate_exit_hook.exchange(nullptr);
    if (last_hook != nullptr && ending == Ending::immediate_exit && !may_be_in_signal_handler())
      on_spare_stack(last_hook);
    run_interval_hooks(*recording);
    close_last_gap(current_thread);
    if (current_thread->gate == kOpen) add_postponed_calls(current_thread);
    if (current_thread->gate == kPolling) {
      end_quick_polls(current_thread);
      reopen_gate(current_thread);
    }
    look_for_denormals(live);
    const format::ClockReading now = read_clocks();
    live.set_own_reading(now);
    live.ending_ticks.set(now.ticks);
    live.finishing.publish(true);
    // A launcher may end the observer as soon as its ranks have gone.
    if (live.kept.get() || live.is_watched.get()) {
      on_spare_stack([&] { summon_observer(*recording->board, ending != Ending::stopped); });
      await_flag(*recording, live.is_finished);
    }
    heed_observer(*recording);
    close_recording(*recording);
  } else if (life.recording == nullptr) {
    announce_exit(code);
  }
  if (!is_hands_off()) print_pending_warning();
}

void take_hands_off(std::string_view reason) {
  if (is_hands_off()) return;
  // The child of a vfork shares all that would change.
  if (life.pid != 0 && life.pid != getpid()) return;
  if (own_recording() != nullptr) {
    set_source("recorder", false, reason);
    finish_recording(Ending::stopped, 0);
  }
  hands_off = true;
  if (life.pid != 0) await_other_threads();
  hide_run_from_children();
  close_own_gate();
}

/// For `lagline doctor`: a whole recording of nothing, in which every witness gets tried.
LAGLINE_EXPORT void lagline_check_recorder() {
  registered_thread();
  finish_recording(Ending::immediate_exit, 0);
}

}  // namespace lagline::recorder
