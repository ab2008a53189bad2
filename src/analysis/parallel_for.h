#pragma once

#include <sched.h>

#include <atomic>
#include <functional>
#include <system_error>
#include <thread>
#include <vector>

namespace lagline::analysis {

/// Calls `work` with each index below `count`, on all the cores that we may use. It must not throw.
inline void parallel_for(size_t count, const std::function<void(size_t)>& work) {
  cpu_set_t cpus;
  const size_t cores = sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : 1;
  std::atomic<size_t> next = 0;
  const auto take_turns = [&] {
    for (size_t index = next++; index < count; index = next++) work(index);
  };
  std::vector<std::jthread> helpers;
  try {
    while (helpers.size() + 1 < std::min(cores, count)) helpers.emplace_back(take_turns);
  } catch (const std::system_error&) {
    // A limit on threads only makes it slower.
  }
  take_turns();
}

}  // namespace lagline::analysis
