// Usage: wasteful HABIT. Each habit wastes most of about a second in one way, or looks as if it
// did. Work is measured in CPU time, so that it stays the same on a busy machine.
#include <aio.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <barrier>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <map>
#include <mutex>
#include <shared_mutex>
#include <string>
#include <thread>
#include <vector>

// Plain names are easier to look for.
extern "C" {

double cpu_s() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
}

[[gnu::always_inline]] inline void burn(double time_s) {
  for (const double end_s = cpu_s() + time_s; cpu_s() < end_s;) {
    for (int i = 0; i < 100000; ++i) asm volatile("");
  }
}

[[gnu::noinline]] void work(double time_s) { burn(time_s); }
[[gnu::noinline]] void settle_account(double time_s) { burn(time_s); }

[[gnu::noinline]] void count_hits() {
  static std::atomic<long> hits;
  for (int i = 0; i < 100000; ++i) ++hits;
}

[[gnu::noinline]] void fill_fresh_lists() {
  for (int i = 0; i < 1000; ++i) {
    void* volatile list = std::malloc(2000);
    std::free(list);
  }
}

[[gnu::noinline]] void reject_input() { throw 1; }

[[gnu::noinline]] void count_rejected() {
  for (volatile int rejected = 0; rejected < 100;) {
    try {
      reject_input();
    } catch (int) {
      rejected = rejected + 1;
    }
  }
}

[[gnu::noinline]] void light_step() { asm volatile(""); }

[[gnu::noinline]] void share_out(int chunk) {
#pragma omp for schedule(dynamic, chunk)
  for (int i = 0; i < 150000000; ++i) light_step();
}

[[gnu::noinline]] void fill_fresh_buffer(size_t bytes, bool keeps) {
  void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  madvise(pages, bytes, MADV_NOHUGEPAGE);
  std::memset(pages, 1, bytes);
  if (!keeps) munmap(pages, bytes);
}

[[gnu::noinline]] void touch_after_fork() {
  constexpr size_t kBytes = 32 << 20;
  static auto* const pages = static_cast<volatile char*>(
      mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  madvise(const_cast<char*>(pages), kBytes, MADV_NOHUGEPAGE);
  if (fork() == 0) _exit(0);
  for (size_t i = 0; i < kBytes; i += 4096) pages[i] = 1;
  wait(nullptr);
}

[[gnu::noinline]] void log_bytes(int file) {
  for (int i = 0; i < 2000; ++i) {
    if (write(file, "x", 1) != 1) std::abort();
  }
}

[[gnu::noinline]] void append_lines() {
  for (int i = 0; i < 200; ++i) {
    std::FILE* file = std::fopen("journal.txt", "ae");
    std::fputs("line\n", file);
    std::fclose(file);
  }
}

[[gnu::noinline]] void print_table(std::FILE* file) {
  for (int i = 1; i < 2000; ++i) std::fprintf(file, "%.15g %.15g\n", 1.0 / i, 1e30 / i);
}

[[gnu::noinline]] void ask_for_usage() {
  rusage usage{};
  for (int i = 0; i < 2000; ++i) getrusage(RUSAGE_SELF, &usage);
}

[[gnu::noinline]] void nap(int milliseconds) { usleep(1000 * milliseconds); }

[[gnu::noinline]] void await_nothing() {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable().wait_for(lock, std::chrono::milliseconds(40));
}

/// Takes three times as long from the moment at which its number is denormal, on any CPU.
[[gnu::noinline]] void decay(volatile float& value, bool is_late) {
  if (is_late) value = value * 0.3F + 1e-44F;
  burn(is_late ? 0.009 : 0.003);
}
}

namespace {

void repeat_for(double time_s, const std::function<void()>& body) {
  for (const double end_s = cpu_s() + time_s; cpu_s() < end_s;) body();
}

void on_two_threads(const std::function<void()>& body) {
  const std::jthread first(body);
  const std::jthread second(body);
}

template <class Mutex>
void hold_over_work() {
  Mutex mutex;
  on_two_threads([&] {
    for (int i = 0; i < 200; ++i) {
      const std::lock_guard lock(mutex);
      settle_account(0.004);
    }
  });
}

void critical_section() {
#pragma omp parallel for num_threads(2)
  for (int i = 0; i < 400; ++i) {
#pragma omp critical
    settle_account(0.004);
  }
}

void uneven_at_barrier() {
  std::barrier barrier(2);
  std::atomic<int> started = 0;
  on_two_threads([&] {
    const bool is_heavy = started++ == 0;
    for (int i = 0; i < 100; ++i) {
      is_heavy ? settle_account(0.016) : work(0.004);
      barrier.arrive_and_wait();
    }
  });
}

void own_locks() {
  on_two_threads([] {
    std::mutex mutex;
    repeat_for(0.8, [&] {
      for (int i = 0; i < 20000; ++i) const std::lock_guard lock(mutex);
    });
  });
}

void beside_worker(const std::function<void()>& body, bool is_main, double work_s = 1.2) {
  std::atomic<bool> is_done = false;
  const auto until_done = [&] {
    while (!is_done) body();
  };
  const std::jthread worker([&] {
    work(work_s);
    is_done = true;
  });
  is_main ? until_done() : std::thread(until_done).join();
}

/// More of them than the observer looks at in one turn, as in a BLAS library's pool.
void beside_idle_pool(const std::function<void()>& body) {
  std::mutex mutex;
  std::condition_variable_any never;
  std::vector<std::jthread> pool(20);
  for (std::jthread& thread : pool) {
    thread = std::jthread([&](const std::stop_token& stop) {
      std::unique_lock lock(mutex);
      never.wait(lock, stop, [] { return false; });
    });
  }
  body();
}

void work_and_nap() {
  repeat_for(0.3, [] { work(0.01), nap(40); });
}

void slow_down() {
  volatile float kept = 1e-37F;
  for (int step = 0; step < 300; ++step) {
    decay(kept, step >= 180);
    std::printf("step %d\n", step);
    std::fflush(stdout);
  }
}

/// Each of four children on one core spins until it is its turn.
void crowd() {
  auto* turn = static_cast<std::atomic<int>*>(
      mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  for (int child = 0; child < 4; ++child) {
    if (fork() != 0) continue;
    for (int round = 1; round <= 80; ++round) {
      work(0.001);
      for (++*turn; *turn < 4 * round;) {
#if defined(__x86_64__)
        __builtin_ia32_pause();
#else
        asm volatile("yield");
#endif
      }
    }
    _exit(0);
  }
  while (wait(nullptr) > 0) continue;
}

int open_output() { return open("output.txt", O_WRONLY | O_CREAT | O_CLOEXEC, 0600); }

void await_queued_write(int file) {
  static char block[8 << 20];
  aiocb request{.aio_fildes = file, .aio_buf = block, .aio_nbytes = sizeof block};
  const aiocb* const requests[] = {&request};
  if (aio_write(&request) != 0) abort();
  while (aio_error(&request) == EINPROGRESS) aio_suspend(requests, 1, nullptr);
}

void await_brief_processes() {
  for (int i = 0; i < 100; ++i) {
    if (fork() == 0) work(0.015), _exit(0);
    wait(nullptr);
  }
}

void await_pipe() {
  FILE* pipe = popen("sleep 1.5; echo", "r");
  if (pipe == nullptr || fgetc(pipe) == EOF) abort();
  pclose(pipe);
  work(1.6);
}

void serve_slow_input() {
  const auto serve = [] {
    int ends[2];
    if (pipe(ends) != 0) abort();
    pollfd input{.fd = ends[0], .events = POLLIN};
    for (int i = 0; i < 30; ++i) work(0.01), poll(&input, 1, 70);
  };
  const std::jthread first(serve), second(serve), third(serve);
}

void schedule_pieces(int chunk) {
#pragma omp parallel num_threads(2)
  share_out(chunk);
}

void fork_and_join(double first_s, double second_s) {
  const std::jthread first(work, first_s), second(work, second_s);
}

/// The worker's last task ends in a wait that the exit finds open.
void leave_worker_idle() {
  // They outlive main, since the worker still waits on them.
  static auto& mutex = *new std::mutex;
  static auto& wake = *new std::condition_variable;
  static std::atomic<bool> is_done;
  std::thread([] {
    std::unique_lock lock(mutex);
    work(0.8);
    is_done = true;
    wake.wait(lock, [] { return false; });
  }).detach();
  while (!is_done) nap(10);
  nap(300);
}

const std::map<std::string, std::function<void()>> kHabits = {
    {"uneven-tasks", [] { fork_and_join(1.7, 0.3); }},
    {"even-tasks", [] { fork_and_join(1, 1); }},
    {"tasks-in-a-row",
     [] {
       for (int i = 0; i < 4; ++i) std::thread(work, 0.4).join();
     }},
    {"allocations", [] { repeat_for(1, fill_fresh_lists); }},
    {"exceptions", [] { repeat_for(1, count_rejected); }},
    {"atomics", [] { on_two_threads([] { repeat_for(1, count_hits); }); }},
    {"tiny-pieces", [] { repeat_for(1.5, [] { schedule_pieces(1); }); }},
    {"large-pieces", [] { repeat_for(1, [] { schedule_pieces(10000); }); }},
    {"idle-at-exit", leave_worker_idle},
    {"mutex", hold_over_work<std::mutex>},
    {"rwlock", hold_over_work<std::shared_mutex>},
    {"critical", critical_section},
    {"barrier", uneven_at_barrier},
    {"own-locks", own_locks},
    {"refaults", [] { repeat_for(1.2, [] { fill_fresh_buffer(1 << 20, false); }); }},
    {"forks", [] { repeat_for(1.5, touch_after_fork); }},
    {"first-touch", [] { fill_fresh_buffer(400 << 20, true), work(0.6); }},
    {"tiny-writes", [] { repeat_for(1, [file = open_output()] { log_bytes(file); }); }},
    {"reopening", [] { repeat_for(1, append_lines); }},
    {"formatting",
     [] { repeat_for(1, [file = fdopen(open_output(), "w")] { print_table(file); }); }},
    {"system-calls", [] { repeat_for(1.5, ask_for_usage); }},
    {"sleep", work_and_nap},
    {"sleep-beside-pool", [] { beside_idle_pool(work_and_nap); }},
    {"time-outs", [] { repeat_for(0.3, [] { work(0.01), await_nothing(); }); }},
    {"polls-worker", [] { beside_worker([] { nap(20); }, true); }},
    {"polls-brief-workers",
     [] {
       for (int i = 0; i < 30; ++i) beside_worker([] { nap(1); }, true, 0.05);
     }},
    {"background-log", [] { beside_worker([file = open_output()] { log_bytes(file); }, false); }},
    {"queued-writes",
     [] {
       for (int i = 0, file = open_output(); i < 1000; ++i) await_queued_write(file);
     }},
    {"brief-threads",
     [] {
       for (int i = 0; i < 300; ++i) std::thread(work, 0.005).join();
     }},
    {"brief-processes", await_brief_processes},
    {"pipe", await_pipe},
    {"slow-input", serve_slow_input},
    {"denormals", slow_down},
    {"crowd", crowd},
};

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2 || !kHabits.contains(argv[1])) return 2;
  kHabits.at(argv[1])();
}
