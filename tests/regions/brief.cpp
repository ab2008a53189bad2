// Usage: brief HABIT. Enters millions of brief regions, and prints what it knows of their time.
#include <fcntl.h>
#include <lagline/regions.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>

namespace {

using lagline::ScopedRegion;

constexpr int kRounds = 100, kPerRound = 20'000;

double now_s() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

void work(int amount) {
  for (int i = 0; i < amount; ++i) asm volatile("");
}

/// Returns how long that really took.
double spin(double time_s) {
  const double begin_s = now_s();
  while (now_s() < begin_s + time_s) continue;
  return now_s() - begin_s;
}

void in_rounds(void (*body)(int number)) {
  for (int round = 0; round < kRounds; ++round) {
    const ScopedRegion step("step");
    for (int i = 0; i < kPerRound; ++i) body(round * kPerRound + i);
  }
}

double known_s = 0;
int file = -1;
volatile std::sig_atomic_t handled = 0;

void nested(int /*number*/) {
  const ScopedRegion outer("outer");
  work(300);
  const ScopedRegion inner("inner");
  work(900);
}

/// Nearly all of its time is in 40 of two million.
void rarely_long(int number) {
  const ScopedRegion region("lookup");
  if (number > 1'000'000 && number % 24'989 == 0) known_s += spin(0.03);
}

void rarely_calls(int number) {
  work(1000);
  const ScopedRegion region("lookup");
  if (number % 100'000 == 99'999 && write(file, "x", 1) != 1) _exit(1);
}

void empty(int /*number*/) { const ScopedRegion region("lookup"); }

void grows(int number) {
  const ScopedRegion region("lookup");
  if (number >= kRounds * kPerRound - 1000) known_s += spin(0.001);
}

void forks(int number) {
  const ScopedRegion region("lookup");
  if (number != kRounds * kPerRound - 5) return;
  if (fork() != 0) wait(nullptr);
}

/// A loop of as many regions as there are to one that is timed.
void in_step(int number) {
  if (number % 61 != 60) return empty(number);
  const ScopedRegion region("update");
  known_s += spin(5e-6);
}

void exits(int number) {
  empty(number);
  if (number != kRounds * kPerRound - 1) return;
  const double begin_s = now_s();
  lagline_region_begin("never ended");
  while (now_s() < begin_s + 0.6) empty(number);
  std::exit(0);
}

sigjmp_buf time_out;

void jumps(int number) {
  if (number >= 20) return;
  if (sigsetjmp(time_out, 1) != 0) {
    const ScopedRegion region("later");
    return;
  }
  std::signal(SIGALRM, [](int /*signal*/) { siglongjmp(time_out, 1); });
  const itimerval once{{}, {0, 30'000}};
  setitimer(ITIMER_REAL, &once, nullptr);
  while (true) lagline_region_begin("lookup"), lagline_region_end();
}

void start_interrupting() {
  std::signal(SIGALRM,
              [](int /*signal*/) { handled = handled + (write(file, "x", 1) == 1 ? 1 : 0); });
  const itimerval often{{0, 2000}, {0, 2000}};
  setitimer(ITIMER_REAL, &often, nullptr);
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, void (*)(int)> habits = {{"nested", nested},
                                                       {"in-step", in_step},
                                                       {"exits", exits},
                                                       {"jumps", jumps},
                                                       {"rarely-long", rarely_long},
                                                       {"rarely-calls", rarely_calls},
                                                       {"grows", grows},
                                                       {"forks", forks},
                                                       {"interrupted", empty}};
  if (argc != 2 || !habits.contains(argv[1])) return 2;
  file = open("output.txt", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
  if (std::string(argv[1]) == "interrupted") start_interrupting();
  in_rounds(habits.at(argv[1]));
  std::signal(SIGALRM, SIG_IGN);
  std::printf("%f %d\n", known_s, handled);
}
