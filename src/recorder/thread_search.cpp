#include "recorder/thread_search.h"

#include <algorithm>

#include "recorder/own_threads.h"
#include "recorder/proc_files.h"
#include "recorder/thread_details.h"

namespace lagline::recorder {

void ThreadSearch::look(Recording& recording, int64_t watched_cpu_ns) {
  // Less is a runtime's thread that mostly sleeps.
  constexpr int64_t kBusyNs = 20'000'000;
  constexpr int64_t kPauseFactor = 2000;
  constexpr int64_t kLongestPauseNs = 5'000'000'000;
  const int64_t now_ns = monotonic_ns();
  const int64_t own_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
  const int64_t unseen_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID) - own_ns - watched_cpu_ns;
  unseen_ns_ = std::min(unseen_ns_, unseen_ns);
  if (unseen_ns - unseen_ns_ < kBusyNs || now_ns < next_search_ns_) return;
  unseen_ns_ = unseen_ns;

  bool found = false;
  for_each_number_in("/proc/self/task", [&](int32_t tid) {
    if (!is_own_thread(tid) && thread_cpu_ns(tid) >= kBusyNs && adopt_thread(recording, tid)) {
      found = true;
    }
    return true;
  });
  // Threads that come and go would have it search in vain at every look.
  const int64_t cost_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - own_ns;
  next_search_ns_ = found ? 0 : now_ns + std::min(cost_ns * kPauseFactor, kLongestPauseNs);
}

}  // namespace lagline::recorder
