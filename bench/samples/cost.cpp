// What a sample costs the thread that it interrupts, with the recorder's own event and rate.
//
// Usage: sample_cost [SECONDS]
// A loop reads the clock and the ring's head. A sample is the pause across which the head moved.
#include <linux/perf_event.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <vector>

#include "format/perf_events.h"

int main(int count, char** words) {
  using Clock = std::chrono::steady_clock;
  using Seconds = std::chrono::duration<double>;
  const Seconds length(count > 1 ? std::strtod(words[1], nullptr) : 10);
  const int64_t rate = lagline::format::kDefaultSampleRate;
  const int event = lagline::format::open_ring_event(0, false, 1'000'000'000 / rate);
  void* ring = mmap(nullptr, 5 * sysconf(_SC_PAGESIZE), PROT_READ, MAP_SHARED, event, 0);
  if (event < 0 || ring == MAP_FAILED) {
    std::fprintf(stderr, "cannot sample: %s\n", lagline::format::ring_problem(errno));
    return 1;
  }
  const volatile auto& head = static_cast<perf_event_mmap_page*>(ring)->data_head;

  std::vector<double> pauses_s;
  pauses_s.reserve(static_cast<size_t>(2 * length.count() * rate));
  const Clock::time_point start = Clock::now();
  uint64_t seen = 0;
  // The interrupt came at most two readings ago.
  for (Clock::time_point older = start, old = start; old - start < length;) {
    const uint64_t position = head;
    const Clock::time_point now = Clock::now();
    if (position != seen) pauses_s.push_back(Seconds(now - older).count());
    seen = position;
    older = old;
    old = now;
  }
  if (pauses_s.empty()) return 1;
  std::sort(pauses_s.begin(), pauses_s.end());
  const double sum_s = std::accumulate(pauses_s.begin(), pauses_s.end(), 0.0);
  std::printf("%zu samples: median %.1f us, mean %.1f us, in all %.3f%% of the thread's time\n",
              pauses_s.size(), 1e6 * pauses_s[pauses_s.size() / 2], 1e6 * sum_s / pauses_s.size(),
              100 * sum_s / length.count());
  return 0;
}
