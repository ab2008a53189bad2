// Suffers one thing that a witness must see, and prints by its own clocks how much.
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <ctime>
#include <fstream>

#include "modes.h"

namespace {

double seconds(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return now.tv_sec + now.tv_nsec * 1e-9;
}

void work(double cpu_s) {
  for (int step = 0; step < cpu_s / 0.002; ++step) {
    const lagline::ScopedRegion region("work");
    const double until = seconds(CLOCK_THREAD_CPUTIME_ID) + 0.002;
    while (seconds(CLOCK_THREAD_CPUTIME_ID) < until) {
    }
  }
}

/// The witnesses start a moment after the first call.
void start_recording() {
  mark("start");
  usleep(500'000);
  mark("start");
}

/// Time spent ready to run, without what a hypervisor took; 0 if the kernel does not say.
double queued_s() {
  double running_ns = 0;
  double queued_ns = 0;
  std::ifstream("/proc/thread-self/schedstat") >> running_ns >> queued_ns;
  return queued_ns * 1e-9;
}

void share_core() {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  sched_setaffinity(0, sizeof one, &one);
  start_recording();
  // It stands for another job's, so it must not be recorded as the child of a fork is.
  const pid_t hog = static_cast<pid_t>(syscall(SYS_clone, SIGCHLD, 0L, 0L, 0L, 0L));
  if (hog == 0) {
    prctl(PR_SET_NAME, "the-hog");
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    while (true) seconds(CLOCK_MONOTONIC);
  }
  const double start = seconds(CLOCK_MONOTONIC) - seconds(CLOCK_THREAD_CPUTIME_ID);
  const double queued_before_s = queued_s();
  work(0.8);
  std::printf("%f %f\n", seconds(CLOCK_MONOTONIC) - seconds(CLOCK_THREAD_CPUTIME_ID) - start,
              queued_s() - queued_before_s);
  kill(hog, SIGKILL);
  waitpid(hog, nullptr, 0);
}

void sleep_in_region() {
  start_recording();
  const lagline::ScopedRegion region("nap");
  usleep(500'000);
}

void touch_pages() {
  constexpr size_t kPages = 20000;
  start_recording();
  const size_t page = sysconf(_SC_PAGESIZE);
  auto* memory = static_cast<volatile char*>(
      mmap(nullptr, kPages * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  madvise(const_cast<char*>(memory), kPages * page, MADV_NOHUGEPAGE);
  for (size_t i = 0; i < kPages; ++i) memory[i * page] = 1;
}

}  // namespace

int main(int count, char** words) {
  return run_mode(count, words,
                  {{"hog", share_core}, {"sleep", sleep_in_region}, {"faults", touch_pages}});
}
