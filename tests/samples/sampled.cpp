// Work of known size in functions of known name. It is paced by CPU time, so a busy machine changes
// nothing of what is sampled or counted.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <ctime>
#include <thread>

#include "run/programs/modes.h"

namespace {

double seconds_of(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return now.tv_sec + now.tv_nsec * 1e-9;
}

double cpu_s() { return seconds_of(CLOCK_THREAD_CPUTIME_ID); }

/// The sampling timer runs on through time that a hypervisor takes, so this bounds the samples.
double wall_s_of(const auto& work) {
  const double start_s = seconds_of(CLOCK_MONOTONIC);
  work();
  return seconds_of(CLOCK_MONOTONIC) - start_s;
}

template <int kDistinct>
[[gnu::always_inline]] inline void burn(double seconds) {
  volatile unsigned sum = 0;
  for (const double until = cpu_s() + seconds; cpu_s() < until;) {
    for (unsigned i = 0; i < 20'000; ++i) sum = sum + i * kDistinct;
  }
}

}  // namespace

extern "C" {
[[gnu::noinline]] void heavy(double seconds) { burn<3>(seconds); }
[[gnu::noinline]] void light(double seconds) { burn<5>(seconds); }
}

namespace {

void split() {
  double heavy_s = 0;
  double light_s = 0;
  for (int round = 0; round < 10; ++round) {
    heavy_s += wall_s_of([] { heavy(0.045); });
    light_s += wall_s_of([] { light(0.015); });
  }
  std::printf("%f %f\n", heavy_s, light_s);
}

void work_in_threads() {
  std::thread worker([] { heavy(0.8); });
  light(0.8);
  worker.join();
}

void grow_for_a_while() {
  for (int step = 0; step < 240; ++step) {
    if (step == 100 || step == 160) std::printf("%f\n", seconds_of(CLOCK_REALTIME));
    const lagline::ScopedRegion region("step");
    heavy(0.007);
    light(step >= 100 && step < 160 ? 0.007 : 0.001);
  }
}

/// Both libraries come to lie at the same address.
void swap_libraries() {
  for (const char* name : {"first", "second"}) {
    void* library = dlopen((argument + "/" + name + ".so").c_str(), RTLD_NOW);
    require(library != nullptr, "the library opens");
    auto* work = reinterpret_cast<void (*)()>(dlsym(library, name));
    const double wall_s = wall_s_of([&] {
      for (const double until = cpu_s() + 1.2; cpu_s() < until;) work();
    });
    std::printf("%f\n", wall_s);
    dlclose(library);
  }
}

/// Nearly all of this time is Lagline's. Prints how much it was.
void only_mark() {
  const double start_s = cpu_s();
  while (cpu_s() < start_s + 0.4) mark("nothing", 10'000);
  std::printf("%f\n", cpu_s() - start_s);
}

void touch_pages(size_t count) {
  const size_t page = sysconf(_SC_PAGESIZE);
  for (size_t i = 0; i < count; ++i) {
    void* memory = mmap(nullptr, page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *static_cast<volatile char*>(memory) = 1;
    munmap(memory, page);
  }
}

/// 5,000 faults in a region, 20,000 in threads that make no call, and 40,000 in a child.
void take_faults() {
  for (int step = 0; step < 50; ++step) {
    mark("quiet");
    const lagline::ScopedRegion region("faulting");
    touch_pages(100);
  }
  for (int thread = 0; thread < 4; ++thread) std::thread(touch_pages, 5000).join();
  if (fork() == 0) {
    touch_pages(40'000);
    _exit(0);
  }
  wait(nullptr);
}

void take_all_descriptors() {
  mark("before");
  const int own = open(argument.c_str(), O_RDONLY);
  require(own == 3, "descriptors keep their numbers");
  for (int descriptor = own + 1; descriptor < 8192; ++descriptor) dup2(own, descriptor);
  mark("after", 10);
  require(lseek(own, 0, SEEK_CUR) == 0, "nothing was read from the program's file");
}

}  // namespace

int main(int count, char** words) {
  return run_mode(count, words,
                  {{"split", split},
                   {"threads", work_in_threads},
                   {"grow", grow_for_a_while},
                   {"swap", swap_libraries},
                   {"marks", only_mark},
                   {"faults", take_faults},
                   {"descriptors", take_all_descriptors}});
}
