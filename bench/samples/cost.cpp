// What a sample costs the thread that it interrupts, at the default rate: a bare address, a stack,
// and a stack for which the observer is woken. The three take turns.
//
// Usage: sample_cost [SECONDS]
// A loop reads the clock and the ring's head. A sample is the pause across which the head moved.
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <future>
#include <numeric>
#include <thread>
#include <vector>

#include "format/perf_events.h"
#include "observer/stack_ring.h"

namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr int64_t kRate = lagline::format::kDefaultSampleRate;
constexpr int64_t kPeriodNs = 1'000'000'000 / kRate;
constexpr uint32_t kCopyBytes = 16 << 10;

/// Adds a second's pauses. Returns false if it cannot sample.
bool add_pauses(int event, std::vector<double>& pauses_s) {
  // So that the whole copy is made.
  volatile char depth[kCopyBytes] = {};
  const size_t bytes = sysconf(_SC_PAGESIZE) + (256 << 10);
  void* ring = mmap(nullptr, bytes, PROT_READ, MAP_SHARED, event, 0);
  if (event < 0 || ring == MAP_FAILED) return false;
  const volatile auto& head = static_cast<perf_event_mmap_page*>(ring)->data_head;
  pauses_s.reserve(pauses_s.size() + 2 * kRate);
  const Clock::time_point start = Clock::now();
  uint64_t seen = static_cast<unsigned char>(depth[0]);
  // The interrupt came at most two readings ago.
  for (Clock::time_point older = start, old = start; old - start < Seconds(1);) {
    const uint64_t position = head;
    const Clock::time_point now = Clock::now();
    if (position != seen) pauses_s.push_back(Seconds(now - older).count());
    seen = position;
    older = old;
    old = now;
  }
  munmap(ring, bytes);
  close(event);
  return true;
}

/// Returns the id of a thread that does nothing but wake at SIGURG.
pid_t start_sleeper() {
  std::signal(SIGURG, [](int) {});
  static std::promise<pid_t> id;
  std::thread([] {
    id.set_value(gettid());
    while (true) pause();
  }).detach();
  return id.get_future().get();
}

int open_event(int kind, pid_t sleeper) {
  if (kind == 0) return lagline::format::open_ring_event(0, false, kPeriodNs);
  const int event = lagline::observer::open_stack_event(0, kPeriodNs, kCopyBytes, false);
  if (kind == 2 && event >= 0) {
    const f_owner_ex owner{F_OWNER_TID, sleeper};
    fcntl(event, F_SETOWN_EX, &owner);
    fcntl(event, F_SETSIG, SIGURG);
    fcntl(event, F_SETFL, O_ASYNC);
  }
  return event;
}

}  // namespace

int main(int count, char** words) {
  constexpr const char* kKinds[] = {"an address", "a stack", "a stack and a wake-up"};
  const double seconds = count > 1 ? std::strtod(words[1], nullptr) : 15;
  const pid_t sleeper = start_sleeper();
  std::vector<double> pauses_s[3];
  for (int turn = 0; turn < std::max(seconds, 3.0); ++turn) {
    if (add_pauses(open_event(turn % 3, sleeper), pauses_s[turn % 3])) continue;
    std::fprintf(stderr, "cannot sample: %s\n", lagline::format::ring_problem(errno));
    return 1;
  }
  for (int kind = 0; kind < 3; ++kind) {
    std::vector<double>& own = pauses_s[kind];
    // Longer ones are other processes' turns on the core.
    std::erase_if(own, [](double pause_s) { return pause_s > 500e-6; });
    if (own.empty()) return 1;
    std::sort(own.begin(), own.end());
    const double mean_s = std::accumulate(own.begin(), own.end(), 0.0) / own.size();
    std::printf("%s: %zu samples, median %.1f us, mean %.1f us, %.3f%% of the thread's time\n",
                kKinds[kind], own.size(), 1e6 * own[own.size() / 2], 1e6 * mean_s,
                100 * mean_s * kRate);
  }
  return 0;
}
