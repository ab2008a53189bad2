// Measures what the recorder can tell of its own cost. The calls' part is estimated afterwards.
#pragma once

#include "format/cost_records.h"
#include "recorder/recording.h"

namespace lagline::recorder {

/// For the helper thread. Usable from zeroed memory.
class CostMeter {
 public:
  /// `samples` is how many the kernel has taken so far.
  format::OwnCost measure(const Recording& recording, uint64_t samples);

 private:
  uint64_t samples_at_trial_;
  int64_t trials_;
  int64_t interrupts_ns_;
};

}  // namespace lagline::recorder
