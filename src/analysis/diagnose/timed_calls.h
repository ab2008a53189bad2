// The sampled calls of a step's ranks, each timed from when all sides were ready.
#pragma once

#include <tuple>

#include "analysis/job/step.h"

namespace lagline::analysis {

/// A sampled call, with all the transfers that it completed.
struct TimedCall {
  uint32_t site = 0;
  /// A collective counts as a receive.
  uint16_t receives = 0;
  uint16_t sends = 0;
  uint32_t size = 0;
  /// Negative if it had several.
  int peer = 0;
  /// One of the other sides is on another host.
  bool far = false;
  /// Of a collective; else 0.
  uint32_t context = 0;
  double done_s = 0;
  double duration_s = 0;
  /// From when everybody was ready.
  double transfer_s = 0;
  /// That of its kind when quiet, and for most of the run, which on shared cores is far more.
  float usual_s = 0;
  float typical_s = 0;

  auto kind() const { return std::tuple(site, size, peer); }
};

/// A message from another host.
struct Receipt {
  int from = 0;
  int to = 0;
  float done_s = 0;
  /// The most that it can have taken: its call may have waited for others too.
  float flight_s = 0;
};

struct TimedCalls {
  /// In the order of the step's processes.
  std::vector<std::vector<TimedCall>> by_process;
  std::vector<Receipt> receipts;
  /// By context: the ranks of a communicator.
  std::map<uint32_t, std::vector<int>> members;
};

/// Frees the processes' samples.
TimedCalls time_calls(Step& step);

}  // namespace lagline::analysis
