// How the table's programs time a case. Short bursts of the bare call, the call between two timer
// reads and the call as a tool sees it take turns, so that a drifting machine cancels out.
//
// Each program takes `CLOCK ROUNDS CASE...`, and prints for each case
//
//   @ CASE STEPS BARE [ADDED [FLOOR]]
//
// STEPS is how many steps a tool could see. The rest are nanoseconds for one step.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <vector>

#include "recorder/clock.h"

namespace bench {

enum class Way { bare, floor, tool };

#ifndef BENCH_STEPS_IN_BURST
#define BENCH_STEPS_IN_BURST 1000
#endif
inline constexpr int kStepsInBurst = BENCH_STEPS_IN_BURST;

/// As in the recorder, which falls back on the monotonic clock where the kernel distrusts the
/// CPU's.
inline bool use_cpu_timer = true;
inline volatile int64_t timed_ticks = 0;

inline int64_t now_ns() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

[[gnu::always_inline]] inline int64_t ticks() {
  return __builtin_expect(use_cpu_timer, true) ? lagline::recorder::read_cpu_timer() : now_ns();
}

/// Makes the call, for the floor between two timer reads.
#define BENCH_TIMED(way, call)                     \
  do {                                             \
    if constexpr ((way) == bench::Way::floor) {    \
      const int64_t begin = bench::ticks();        \
      call;                                        \
      bench::timed_ticks = bench::ticks() - begin; \
    } else {                                       \
      call;                                        \
    }                                              \
  } while (false)

inline double median(std::vector<double> values) {
  const auto middle = values.begin() + static_cast<long>(values.size() / 2);
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

class Rounds {
 public:
  Rounds(int argc, char** argv) : cases_(argv + std::min(argc, 3), argv + argc) {
    rounds_ = argc > 3 ? std::atoi(argv[2]) : 0;
    if (rounds_ <= 0) {
      std::fprintf(stderr, "usage: %s cpu-timer|monotonic ROUNDS CASE...\n", argv[0]);
      std::exit(2);
    }
    use_cpu_timer = std::string_view(argv[1]) == "cpu-timer";
  }

  bool wants(std::string_view name) const { return std::ranges::count(cases_, name) > 0; }

  /// `burst<WAY>()` makes kStepsInBurst steps.
  void measure(const char* name, auto burst) const {
    if (!wants(name)) return;
    std::vector<double> bare, floor, added;
    for (int round = 0; round < rounds_; ++round) {
      double ns[3] = {};
      for (int turn = round; turn < round + 3; ++turn) {
        ns[turn % 3] = step_ns([&] {
          if (turn % 3 == 0) burst.template operator()<Way::bare>();
          if (turn % 3 == 1) burst.template operator()<Way::floor>();
          if (turn % 3 == 2) burst.template operator()<Way::tool>();
        });
      }
      bare.push_back(ns[0]);
      floor.push_back(ns[1] - ns[0]);
      added.push_back(ns[2] - ns[0]);
    }
    print(name, {median(bare), median(added), median(floor)});
  }

  /// For a step that has no way round a tool, and is compared with a run without one.
  void measure_as_it_is(const char* name, auto burst) const {
    if (!wants(name)) return;
    std::vector<double> times(rounds_);
    for (double& ns : times) ns = step_ns(burst);
    print(name, {median(times)});
  }

  bool silent = false;

 private:
  static double step_ns(auto burst) {
    const int64_t start = now_ns();
    burst();
    return static_cast<double>(now_ns() - start) / kStepsInBurst;
  }

  void print(const char* name, std::initializer_list<double> times_ns) const {
    if (silent) return;
    std::printf("@ %s %d", name, rounds_ * kStepsInBurst);
    for (const double ns : times_ns) std::printf(" %.2f", ns);
    std::putchar('\n');
  }

  std::vector<std::string_view> cases_;
  int rounds_;
};

}  // namespace bench
