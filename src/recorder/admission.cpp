#include "recorder/admission.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include <atomic>
#include <ctime>

#include "format/shared_memory.h"
#include "recorder/clock.h"
#include "recorder/hands_off.h"
#include "recorder/keep_errno.h"

namespace lagline::recorder {
namespace {

struct Trial {
  int64_t since_ns;
  int64_t next_look_ns;
};
__thread Trial trial __attribute__((tls_model("initial-exec")));

constinit std::atomic<uint32_t> free_places_taken = 0;

/// A thread that a timer wakes gathers CPU time too, but slowly.
bool has_worked() {
  constexpr int64_t kLeastCpuNs = 10'000'000;
  constexpr int64_t kLeastSharePercent = 2;
  const int64_t now_ns = monotonic_ns();
  if (now_ns < trial.next_look_ns) return false;
  // Asking is a system call, so a thread that only ever sleeps asks less and less often.
  trial.next_look_ns = now_ns + std::max(kLeastCpuNs / 4, (now_ns - trial.since_ns) / 16);
  const int64_t cpu_ns = format::kernel_clock_ns(CLOCK_THREAD_CPUTIME_ID);
  return cpu_ns >= kLeastCpuNs && cpu_ns * 100 >= (now_ns - trial.since_ns) * kLeastSharePercent;
}

bool take_free_place(uint32_t free_places) {
  return free_places_taken.load(std::memory_order_relaxed) < free_places &&
         free_places_taken++ < free_places;
}

}  // namespace

__thread Admission admission __attribute__((tls_model("initial-exec"))) = Admission::unseen;

bool slow::admit(uint32_t free_places) {
  if (is_hands_off()) return false;
  const KeepErrno keep;
  if (admission == Admission::unseen) {
    admission =
        syscall(SYS_gettid) == syscall(SYS_getpid) ? Admission::admitted : Admission::on_trial;
    trial.since_ns = monotonic_ns();
  }
  if (admission == Admission::on_trial && (take_free_place(free_places) || has_worked())) {
    admission = Admission::admitted;
  }
  return admission == Admission::admitted;
}

}  // namespace lagline::recorder
