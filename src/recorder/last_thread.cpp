#include "recorder/last_thread.h"

#include <pthread.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>

#include "recorder/own_threads.h"
#include "recorder/proc_files.h"
#include "recorder/thread_details.h"

namespace lagline::recorder {
namespace {

sigset_t main_thread_signals;

/// The kernel's workers for io_uring count as threads, but keep no process alive.
bool is_programs_thread(int32_t tid) {
  char buffer[1024];
  const format::ProcStat task = read_task(getpid(), tid, buffer);
  return !is_own_thread(tid) && task.state() != 'Z' && !task.name().starts_with("iou-");
}

/// Any of the program's threads, 0 if there is none, or -1 if they cannot be listed now.
int32_t find_programs_thread() {
  int32_t found = -1;
  for_each_number_in("/proc/self/task", [&](int32_t tid) {
    found = is_programs_thread(tid) ? tid : 0;
    return found == 0;
  });
  return found;
}

void wait_and_exit() {
  constexpr int64_t kLongestPauseNs = 50'000'000;
  int32_t survivor = -1;
  // A listing can miss a thread while another one ends, so it takes two empty ones.
  for (int64_t empty = 0, pause_ns = 1'000'000; empty < 2; empty = survivor == 0 ? empty + 1 : 0) {
    pause_for(pause_ns);
    pause_ns = std::min(pause_ns + pause_ns / 8, kLongestPauseNs);
    const bool lives = survivor > 0 && survivor != getpid() && thread_exists(survivor);
    if (!lives) survivor = find_programs_thread();
  }
  // The exit handlers are the program's code.
  heed_this_thread();
  pthread_sigmask(SIG_SETMASK, &main_thread_signals, nullptr);
  std::exit(0);
}

}  // namespace

bool exit_after_last_thread() {
  char buffer[1024];
  pthread_sigmask(SIG_SETMASK, nullptr, &main_thread_signals);
  return read_task(getpid(), getpid(), buffer).valid() && start_own_thread(wait_and_exit);
}

}  // namespace lagline::recorder
