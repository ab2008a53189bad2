#include "recorder/own_threads.h"

#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "recorder/signals_blocked.h"
#include "recorder/thread_details.h"

namespace lagline::recorder {
namespace {

constinit std::atomic<int32_t> own_tids[16] = {};

void* run_own_thread(void* body) {
  ignore_this_thread();
  prctl(PR_SET_NAME, "lagline");
  const int32_t tid = syscall(SYS_gettid);
  add_once(own_tids, tid);
  reinterpret_cast<void (*)()>(body)();
  std::replace(std::begin(own_tids), std::end(own_tids), tid, 0);
  return nullptr;
}

}  // namespace

bool start_own_thread(void (*body)()) {
  // The new thread inherits the mask, so that no signal meant for the program goes to it.
  const SignalsBlocked blocked;
  pthread_t thread{};
  const bool started =
      pthread_create(&thread, nullptr, run_own_thread, reinterpret_cast<void*>(body)) == 0;
  if (started) pthread_detach(thread);
  return started;
}

bool is_own_thread(int32_t tid) {
  return std::find(std::begin(own_tids), std::end(own_tids), tid) != std::end(own_tids);
}

bool thread_exists(int32_t tid) { return syscall(SYS_tgkill, getpid(), tid, 0) == 0; }

void forget_own_threads_after_fork() { std::fill(std::begin(own_tids), std::end(own_tids), 0); }

}  // namespace lagline::recorder
