#include "probes/cuda/untimed_work.h"

namespace lagline::cuda {
namespace {

format::Shared<Time> expected_so_far;
format::Shared<Time> expected_until;
std::atomic<uint32_t> unknown_works;

}  // namespace

UntimedWork untimed_work() {
  return {expected_so_far.get(), expected_until.get(),
          unknown_works.load(std::memory_order_relaxed)};
}

void add_untimed_work(Time now, Time expected) {
  if (expected == 0) ++unknown_works;
  expected_so_far.add(expected);
  expected_until.set(std::max(expected_until.get(), now) + expected);
}

}  // namespace lagline::cuda
