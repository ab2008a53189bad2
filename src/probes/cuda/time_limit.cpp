#include "probes/cuda/time_limit.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <csignal>

#include "probes/cuda/probe.h"

namespace lagline::cuda {
namespace {

/// The action has a stack of its own, which stays as it is if the action is abandoned: other
/// threads may still write to what it was waiting on.
constexpr size_t kActionStackBytes = 8 << 20;

enum class Progress : uint8_t { not_begun, under_way, done };

ucontext_t after_action;
void (*limited_action)();
std::atomic<Progress> action_progress;

void abandon_action(int) {
  if (action_progress == Progress::under_way) setcontext(&after_action);
}

void run_action() {
  action_progress = Progress::under_way;
  limited_action();
  action_progress = Progress::done;
}

/// One that the program has no handler for, and if possible does not wait for either. 0 if none.
int unused_signal(const sigset_t& blocked) {
  int found = 0;
  for (int number = SIGRTMAX; number >= SIGRTMIN; --number) {
    struct sigaction handling {};
    if (sigaction(number, nullptr, &handling) != 0 || handling.sa_handler != SIG_DFL) continue;
    if (sigismember(&blocked, number) == 0) return number;
    if (found == 0) found = number;
  }
  return found;
}

[[gnu::noinline]] void run_on_own_stack(void* stack, int signal_number) {
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack = {.ss_sp = stack, .ss_size = kActionStackBytes};
  context.uc_link = &after_action;
  sigdelset(&context.uc_sigmask, signal_number);
  makecontext(&context, run_action, 0);
  getcontext(&after_action);
  if (action_progress == Progress::not_begun) setcontext(&context);
}

}  // namespace

bool run_within(int64_t limit_ms, void (*action)()) {
  sigset_t blocked;
  pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
  sigevent event{};
  event.sigev_signo = unused_signal(blocked);
  event.sigev_notify = SIGEV_THREAD_ID;
  event._sigev_un._tid = static_cast<pid_t>(syscall(SYS_gettid));
  void* stack = recorder::reserve(kActionStackBytes);
  int timer = 0;
  // Before glibc 2.34 the timers' functions are in a library of their own.
  if (stack == nullptr || syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer) != 0) {
    return false;
  }
  struct sigaction handling {};
  struct sigaction before {};
  handling.sa_handler = abandon_action;
  sigaction(event.sigev_signo, &handling, &before);
  limited_action = action;
  action_progress = Progress::not_begun;
  const itimerspec limit{.it_value = {limit_ms / 1000, limit_ms % 1000 * 1'000'000}};
  syscall(SYS_timer_settime, timer, 0, &limit, nullptr);
  run_on_own_stack(stack, event.sigev_signo);
  const bool done = action_progress.exchange(Progress::done) == Progress::done;
  syscall(SYS_timer_delete, timer);
  sigaction(event.sigev_signo, &before, nullptr);
  if (done) recorder::release(stack, kActionStackBytes);
  return done;
}

}  // namespace lagline::cuda
