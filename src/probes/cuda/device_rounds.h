// Tells how long a device waited for each of its exchanges: from when it had nothing else to do,
// if it took up nothing else before the exchange had ended.
#pragma once

#include "probes/cuda/timeline.h"

namespace lagline::cuda {

/// It begins as zeroed memory. Each `computed_until` is the latest end of the operations so far
/// that are no exchanges.
class DeviceRounds {
 public:
  /// Takes all of a device's operations, in the order of their beginning.
  void add(const TimedOperation& operation, Time computed_until);
  /// Nothing is under way.
  void finish(Time computed_until);
  void interrupt() { log_.interrupt(); }

 private:
  struct UnderWay {
    recorder::Posted posted;
    Time begin;
    Time end;
  };

  void end_first(Time computed_until);

  /// In the order of their ends.
  format::List<UnderWay, 64> under_way_;
  uint32_t device_;
  /// The last ticket, and how many of its kernels have come.
  uint32_t ticket_;
  uint32_t kernels_;
  recorder::RoundLog log_;
};

}  // namespace lagline::cuda
