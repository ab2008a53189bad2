// How often a process is sampled. The rate falls as its run grows long, since a profile gains
// little from further samples, and whenever they take more than their share of the disk or of the
// program's core.
#pragma once

#include <cstdint>

namespace lagline::observer {

class SamplePace {
 public:
  /// 0 for no samples.
  explicit SamplePace(int64_t wished_period_ns) : wished_period_ns_(wished_period_ns) {}

  /// Takes the process's age, and what its samples have taken so far.
  void update(int64_t age_ns, uint64_t bytes);
  /// While the observer works on the program's own core: `cost_ns` gives its CPU time so far.
  void weigh_cost(int64_t age_ns, int64_t (*cost_ns)());

  /// The CPU time between a thread's samples. Later threads are sampled less often, which bounds
  /// what a process with hundreds of them writes.
  int64_t period_ns(uint32_t thread) const;
  /// The time between looks at the threads that sleep.
  int64_t sleep_period_ns() const;

 private:
  int64_t slowdown() const { return int64_t{1} << (age_halvings_ + size_halvings_); }

  int64_t wished_period_ns_;
  int age_halvings_ = 0;
  int size_halvings_ = 0;
  int64_t judged_age_ns_ = 0;
  uint64_t judged_bytes_ = 0;
  int cost_halvings_ = 0;
  int64_t weighed_age_ns_ = 0;
  int64_t weighed_cost_ns_ = 0;
};

}  // namespace lagline::observer
