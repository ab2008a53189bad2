// What NCCL and Gloo add to a result: plain values.
#pragma once

#include "analysis/model/profile.h"

namespace lagline::analysis {

struct Communicator {
  Domain domain = Domain::nccl;
  /// The same on all its ranks. 0 if the library does not tell communicators apart.
  uint32_t context = 0;
  int step = 0;
  /// 0 if the library does not say.
  int size = 0;
  /// Those that were recorded, in the communicator's order.
  std::vector<int> ranks;
};

/// One operation on one communicator.
struct ExchangeUse {
  Domain domain = Domain::nccl;
  uint32_t context = 0;
  std::string operation;
  std::vector<int> ranks;
  uint64_t count = 0;
  uint64_t bytes = 0;
  /// How long they were under way, and the part of that which no work hid. Absent if none was
  /// timed.
  std::optional<double> under_way_s;
  double waited_s = 0;
};

}  // namespace lagline::analysis
