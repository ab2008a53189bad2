// Lagline's estimate of what recording cost the run: plain values.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace lagline::analysis {

/// CPU time that Lagline took from a rank.
struct OwnTime {
  /// In the wrappers, the speed probe and unwinding, on the thread that had most of that.
  double calls_s = 0;
  /// The interrupts of the thread that had most.
  double sampling_s = 0;
  /// The observer's, on CPUs that the job uses.
  double helper_s = 0;
  double start_s = 0;
  /// The part of `calls_s` in empty polls.
  double polls_s = 0;

  double total_s() const { return calls_s + sampling_s + helper_s + start_s; }
};

struct Overhead {
  /// Of each launch's dearest rank, summed over launches. Absent if no rank recorded its cost.
  std::optional<OwnTime> time;
  /// Costs that this run had and that the estimate cannot see.
  std::vector<std::string> left_out;

  /// While ranks are published: each one's step and time, before the samples correct `calls_s`.
  std::vector<std::pair<int, OwnTime>> ranks;
  /// Over all sampled threads: the time expected in Lagline's code, and that sampled there.
  double expected_s = 0;
  double sampled_s = 0;
  double sample_period_s = 0;
};

}  // namespace lagline::analysis
