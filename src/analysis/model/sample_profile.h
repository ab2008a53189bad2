// What samples and the CPU's counters add to a result: plain values.
#pragma once

#include <map>

#include "analysis/model/profile.h"

namespace lagline::analysis {

/// A function that was running between calls. Its callees are not part of it.
struct HotFunction {
  /// `function` is never empty; `line` is that of the most sampled address.
  Frame frame;
  uint64_t samples = 0;
  /// On a core and outside the kernel, summed over ranks and threads.
  double time_s = 0;
  RankSpread spread;
  /// `time_s` by the `Site::key` of the call before the sample; 0 before a thread's first call.
  std::map<uint64_t, double> after_s = {};
};

struct SampleProfile {
  /// Most time first.
  std::vector<HotFunction> functions;
  /// All sampled time between calls, of which rare functions are not listed, and that in calls.
  double between_calls_s = 0;
  double in_calls_s = 0;
  /// While ranks are published: each function's index, by its module and name.
  std::map<std::pair<std::string, std::string>, size_t> index;
};

/// What the counters of --counters counted in one class of one rank.
struct ClassCounts {
  int rank = 0;
  /// Its `call` is "(other)" for the sum of the smallest classes.
  Where where;
  uint64_t count = 0;
  double time_s = 0;
  /// Of the call, or of the one that the computation leads to.
  uint64_t bytes = 0;
  /// By the counter's name. One that was never counted here is absent.
  std::map<std::string, double> values;
};

}  // namespace lagline::analysis
