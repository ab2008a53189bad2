// What the samples of a Python program add to a result: plain values.
#pragma once

#include "analysis/model/profile.h"

namespace lagline::analysis {

/// Sampled seconds, running or asleep. When they fell is in `SampleProfile::ranks`, by the samples'
/// flags. Collecting and importing overlap the other two.
struct PythonThread {
  int step = 0;
  int rank = 0;
  uint32_t thread = 0;
  /// With a Python frame on its stack.
  double python_s = 0;
  double holds_gil_s = 0;
  double awaits_gil_s = 0;
  double collecting_s = 0;
  double importing_s = 0;
  /// Only if its process did not exit: its last sample, and when that was. `call` is set if it was
  /// in one.
  std::optional<Where> last_place;
  double last_seen_s = 0;
};

/// Sampled time in an intercepted call, or between it and the next, under one Python stack.
struct PythonCall {
  Domain domain = Domain::mpi;
  std::string name;
  /// A `Site::key`.
  uint64_t site = 0;
  /// From the frame that a user would act on, outwards. Empty for the stacks too rare to list.
  std::vector<Frame> path;
  double time_s = 0;
  uint64_t samples = 0;
};

struct PythonProfile {
  /// By step, rank and thread.
  std::vector<PythonThread> threads;
  /// Summed over ranks, most time first. Once concluded there is one for each call and line.
  std::vector<PythonCall> calls;
  /// The same for the time after calls, until it has been given to the edges.
  std::vector<PythonCall> gaps;
};

}  // namespace lagline::analysis
