// The ways in which threads wait for each other, one scenario for each argument.
#include <pthread.h>
#include <semaphore.h>
#include <sys/wait.h>
#include <threads.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <condition_variable>
#include <cstdio>
#include <ctime>
#include <string_view>
#include <thread>
#include <vector>

extern "C" void start_sleepers(int count);
extern "C" int wait_without_version();

namespace {

using namespace std::chrono_literals;

void work(std::chrono::nanoseconds cpu) {
  const auto used = [] {
    timespec time{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
  };
  for (const auto end = used() + cpu; used() < end;) {
  }
}

[[gnu::noinline]] int barriers() {
  static pthread_barrier_t barrier;
  static std::atomic<int> serial;
  pthread_barrier_init(&barrier, nullptr, 3);
  const auto meet = [] {
    for (int i = 0; i < 100; ++i) serial += pthread_barrier_wait(&barrier) != 0 ? 1 : 0;
  };
  std::thread first(meet), second(meet);
  meet();
  first.join();
  second.join();
  return serial;
}

/// Returns how often the two threads called wait().
[[gnu::noinline]] int take_turns() {
  std::mutex mutex;
  std::condition_variable changed;
  int turn = 0, waits = 0;
  const auto play = [&](int side) {
    // Only a wait lets go of the mutex, so every turn but the first waits, whoever gets a core.
    std::unique_lock lock(mutex);
    for (int i = 0; i < 30; ++i) {
      for (; turn % 2 != side; ++waits) changed.wait(lock);
      work(1ms);
      ++turn;
      changed.notify_all();
    }
  };
  std::thread other(play, 1);
  play(0);
  other.join();
  return waits;
}

int timeouts() {
  const timespec past{1, 0};
  std::mutex mutex;
  std::condition_variable never;
  std::unique_lock lock(mutex);
  int right = never.wait_for(lock, 1ms) == std::cv_status::timeout ? 1 : 0;
  right += pthread_cond_timedwait(never.native_handle(), mutex.native_handle(), &past) == ETIMEDOUT;
  sem_t semaphore;
  sem_init(&semaphore, 0, 1000);
  for (int i = 0; i < 1000; ++i) sem_wait(&semaphore);
  right += sem_timedwait(&semaphore, &past) == -1 && errno == ETIMEDOUT;
  thrd_t thread;
  int result = 0;
  thrd_create(
      &thread, [](void* /*unused*/) { return 1; }, nullptr);
  errno = EDOM;
  thrd_join(thread, &result);
  return right + result + (errno == EDOM ? 1 : 0);
}

int cancelled() {
  static std::atomic<int> unwound, ready;
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
  struct Held {
    ~Held() { unwound += pthread_mutex_unlock(&mutex) == 0 ? 1 : 0; }
  };
  const auto wait_forever = [](void* /*unused*/) -> void* {
    pthread_mutex_lock(&mutex);
    const Held held;
    for (++ready;;) pthread_cond_wait(&never, &mutex);
  };
  for (int i = 1; i <= 100; ++i) {
    pthread_t thread{};
    pthread_create(&thread, nullptr, wait_forever, nullptr);
    while (ready < i) sched_yield();
    pthread_cancel(thread);
    pthread_join(thread, nullptr);
  }
  return unwound;
}

/// Each waits once. The thread after them does real work.
int short_threads(size_t stack_bytes, int count) {
  static pthread_barrier_t barrier;
  pthread_barrier_init(&barrier, nullptr, 2);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, stack_bytes);
  const auto meet = [](void* /*unused*/) -> void* {
    return pthread_barrier_wait(&barrier), nullptr;
  };
  for (int i = 0; i < count; ++i) {
    pthread_t thread{};
    if (pthread_create(&thread, &attributes, meet, nullptr) != 0) return -1;
    meet(nullptr);
    pthread_join(thread, nullptr);
  }
  return take_turns() > 0 ? count : 0;
}

int beside_sleepers() {
  start_sleepers(20);
  work(300ms);
  return barriers();
}

/// Like NCCL's watchdog, it sleeps between its calls, and for a while for longer.
int beside_a_watchdog() {
  std::atomic<bool> done = false;
  std::thread watchdog([&] {
    pthread_setname_np(pthread_self(), "watchdog");
    const timespec past{1, 0};
    sem_t never;
    sem_init(&never, 0, 0);
    for (int i = 0; i < 40; ++i) {
      sem_timedwait(&never, &past);
      usleep(i >= 20 && i < 24 ? 150'000 : 20'000);
    }
    done = true;
  });
  while (!done) work(1ms);
  watchdog.join();
  return 0;
}

int forked() {
  const int serial = barriers();
  if (fork() == 0) _exit(barriers() - serial);
  int status = 0;
  wait(&status);
  return WEXITSTATUS(status);
}

int run(std::string_view scenario) {
  if (scenario == "barriers") return barriers();
  if (scenario == "turns") return take_turns();
  if (scenario == "timeouts") return timeouts();
  if (scenario == "cancelled") return cancelled();
  if (scenario == "short") return short_threads(1 << 20, 2000);
  if (scenario == "small-stacks") return short_threads(PTHREAD_STACK_MIN, 10);
  if (scenario == "sleepers") return beside_sleepers();
  if (scenario == "watchdog") return beside_a_watchdog();
  if (scenario == "forked") return forked();
  return scenario == "unversioned" ? wait_without_version() : -1;
}

}  // namespace

int main(int count, char** words) { std::printf("%d\n", run(count > 1 ? words[1] : "")); }
