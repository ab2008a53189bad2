#include "probes/openmp/gomp_tasks.h"

#include <array>
#include <utility>

#include "format/hash.h"
#include "probes/openmp/team.h"

namespace lagline::openmp {
namespace {

constexpr size_t kTaskBodies = 512;
constinit std::atomic<Body> task_bodies[kTaskBodies] = {};

[[gnu::noinline]] void run_task(void* data, size_t index) {
  begin_task();
  task_bodies[index].load(std::memory_order_relaxed)(data);
  end_task();
}

template <size_t kIndex>
void run_task_number(void* data) {
  run_task(data, kIndex);
}

template <size_t... kIndices>
constexpr std::array<Body, kTaskBodies> task_runners(std::index_sequence<kIndices...> /*all*/) {
  return {run_task_number<kIndices>...};
}
constexpr auto kTaskRunners = task_runners(std::make_index_sequence<kTaskBodies>());

}  // namespace

Body watched_task(Body body) {
  constexpr size_t kMostTries = 16;
  const uint64_t hash = format::mix(0, reinterpret_cast<uintptr_t>(body)) >> 32;
  for (size_t i = 0; i < kMostTries; ++i) {
    const size_t index = (hash + i) % kTaskBodies;
    Body found = task_bodies[index].load(std::memory_order_relaxed);
    if ((found == nullptr && task_bodies[index].compare_exchange_strong(found, body)) ||
        found == body) {
      return kTaskRunners[index];
    }
  }
  return body;
}

}  // namespace lagline::openmp
