// Call stacks of known shape. Work is paced by CPU time, so a busy machine changes nothing of it.
#include <alloca.h>
#include <fcntl.h>
#include <poll.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <ctime>
#include <mutex>
#include <random>
#include <thread>

#include "run/programs/modes.h"

// A function that keeps its name and its frame.
#define FRAME extern "C" [[gnu::noinline]]

namespace {

volatile unsigned sink = 0;

double cpu_s() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec + now.tv_nsec * 1e-9;
}

void keep(const void* memory) { asm volatile("" : : "r"(memory) : "memory"); }

}  // namespace

FRAME void leaf(double seconds) {
  for (const double until = cpu_s() + seconds; cpu_s() < until;) {
    for (unsigned i = 0; i < 100'000; ++i) sink = sink + i;
  }
}

FRAME void often() { leaf(0.015); }
[[gnu::always_inline]] inline void folded_in() { leaf(0.005); }
FRAME void seldom() { folded_in(); }

FRAME void two_callers() {
  for (int round = 0; round < 40; ++round) {
    often();
    seldom();
  }
}

// ---- Frames far larger than a sample's copy of the stack, and callers that look alike ----

FRAME void huge_frame(double seconds) {
  char room[300'000];
  keep(room);
  leaf(seconds);
}
FRAME void other_huge_frame(double seconds) {
  char room[300'000];
  keep(room);
  leaf(2 * seconds);
}
FRAME void huge_caller() { huge_frame(0.003); }
FRAME void other_huge_caller() { other_huge_frame(0.001); }

FRAME void huge_frames() {
  for (int round = 0; round < 200; ++round) {
    huge_caller();
    other_huge_caller();
  }
}

// ---- Recursion ----

FRAME void descend(int depth) {
  depth > 0 ? descend(depth - 1) : leaf(0.3);
  sink = sink + 1;
}
FRAME void pong(int depth);
FRAME void ping(int depth) { depth > 0 ? pong(depth - 1) : leaf(0.3); }
FRAME void pong(int depth) { ping(depth + 0 * sink); }

FRAME void recurse() {
  descend(3000);
  ping(1000);
}

// ---- A signal handler, and the vDSO ----

FRAME void handler(int /*signal*/) { leaf(0.1); }

FRAME void interrupted(int flags) {
  struct sigaction action {};
  action.sa_handler = handler;
  action.sa_flags = flags;
  sigaction(SIGUSR1, &action, nullptr);
  for (int round = 0; round < 3; ++round) raise(SIGUSR1);
}
FRAME void on_own_stack() { interrupted(0); }
FRAME void on_other_stack() {
  static char room[1 << 16];
  const stack_t other{.ss_sp = room, .ss_size = sizeof room};
  sigaltstack(&other, nullptr);
  interrupted(SA_ONSTACK);
}

FRAME void read_clock() {
  timespec now{};
  for (const double until = cpu_s() + 0.3; cpu_s() < until;) {
    for (int i = 0; i < 10'000; ++i) clock_gettime(CLOCK_MONOTONIC, &now);
  }
}

FRAME void unusual_frames() {
  on_own_stack();
  on_other_stack();
  read_clock();
}

// ---- Sleep ----

constexpr int kNapUs = 400'000;

FRAME void on_timer() { usleep(kNapUs); }

FRAME void on_pipe() {
  int ends[2];
  require(pipe(ends) == 0, "a pipe opens");
  std::thread writer([&] {
    usleep(kNapUs);
    require(write(ends[1], "x", 1) == 1, "the pipe takes a byte");
  });
  char byte = 0;
  require(read(ends[0], &byte, 1) == 1, "the byte arrives");
  writer.join();
}

FRAME void on_child() {
  if (fork() == 0) {
    usleep(kNapUs);
    _exit(0);
  }
  wait(nullptr);
}

FRAME void on_lock() {
  std::mutex mutex;
  std::atomic<bool> is_held = false;
  std::thread holder([&] {
    const std::lock_guard lock(mutex);
    is_held = true;
    usleep(kNapUs);
  });
  while (!is_held) std::this_thread::yield();
  const std::lock_guard lock(mutex);
  holder.join();
}

FRAME void on_condition() { std::thread(usleep, kNapUs).join(); }

/// Its frame hangs on the frame pointer, which the kernel does not tell of a sleeping thread.
FRAME void with_varying_frame(int bytes) {
  keep(alloca(bytes));
  poll(nullptr, 0, kNapUs / 1000);
}

FRAME void sleep_in_turn() {
  on_timer();
  on_pipe();
  on_child();
  on_lock();
  on_condition();
  with_varying_frame(1000 + sink);
}

FRAME void between_reads() {
  char byte = 0;
  const int file = open("/dev/zero", O_RDONLY);
  require(read(file, &byte, 1) == 1, "the first read works");
  sleep(2);
  require(read(file, &byte, 1) == 1, "the second read works");
}

FRAME void nap_and_join() {
  leaf(0.2);
  for (int nap = 0; nap < 4000; ++nap) usleep(125);
  std::thread([] { usleep(250'000); }).join();
}

FRAME void in_kernel() {
  constexpr size_t kBytes = 16 << 20;
  for (const double until = cpu_s() + 0.5; cpu_s() < until;) {
    constexpr int kFlags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE;
    munmap(mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, kFlags, -1, 0), kBytes);
  }
}
FRAME void kernel_and_own() {
  in_kernel();
  leaf(0.25);
}

// ---- Threads ----

FRAME void only_idle(sem_t* done) { sem_wait(done); }

FRAME void only_spin(const std::atomic<bool>* is_done) {
  while (!*is_done) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#else
    std::this_thread::yield();
#endif
  }
}

FRAME void idle_threads() {
  sem_t done;
  sem_init(&done, 0, 0);
  std::atomic<bool> is_done = false;
  std::thread sleeper([&] {
    mark("started");
    only_idle(&done);
  });
  std::thread spinner(only_spin, &is_done);
  leaf(0.8);
  is_done = true;
  sem_post(&done);
  sleeper.join();
  spinner.join();
}

FRAME void shared_work(double starters_s, double workers_s) {
#pragma omp parallel num_threads(2)
  leaf(gettid() == getpid() ? starters_s : workers_s);
}
FRAME void first_phase(double starters_s) { shared_work(starters_s, 0.8 - starters_s); }
FRAME void second_phase() { shared_work(0.2, 0.2); }

FRAME void teams(double starters_s) {
  first_phase(starters_s);
  second_phase();
}

// ---- Stacks that cannot be walked ----

/// Works with each word of its callers' frames replaced: by noise, or by addresses of real code.
FRAME void garble(uintptr_t* end) {
  static uintptr_t saved[4096];
  static std::mt19937_64 random;
  auto* const begin = static_cast<uintptr_t*>(__builtin_frame_address(0));
  std::copy(begin, end, saved);
  for (int round = 0; round < 100; ++round) {
    for (volatile uintptr_t* word = begin; word < end; ++word) {
      const uintptr_t noise = random();
      const uintptr_t choices[] = {noise, 0, reinterpret_cast<uintptr_t>(begin) + noise % 4096,
                                   reinterpret_cast<uintptr_t>(&read_clock) + noise % 64};
      *word = choices[random() % std::size(choices)];
    }
    leaf(0.004);
    usleep(2000);
  }
  std::copy(saved, saved + (end - begin), begin);
}

FRAME void garbled() {
  uintptr_t room[512];
  keep(room);
  garble(std::end(room));
}

int main(int count, char** words) {
  return run_mode(count, words,
                  {{"callers", two_callers},
                   {"huge", huge_frames},
                   {"recursion", recurse},
                   {"unusual", unusual_frames},
                   {"sleep", sleep_in_turn},
                   {"reads", between_reads},
                   {"naps", nap_and_join},
                   {"kernel", kernel_and_own},
                   {"idle", idle_threads},
                   {"teams", [] { teams(0.4); }},
                   {"uneven-teams", [] { teams(0.05); }},
                   {"garbled", garbled}});
}
