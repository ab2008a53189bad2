// What the GPU has been given that no record will tell of. Kernels that are only counted are short
// and predictable, so it is known when the GPU has run out of them, and waits for its host.
#pragma once

#include "format/timeline_records.h"
#include "probes/cuda/probe.h"

namespace lagline::cuda {

/// As it stood at one moment. Compare two to learn what lay between them.
struct UntimedWork {
  /// The expected time of all kernels that were only counted.
  Time expected;
  /// When those would end, had the GPU nothing else to do.
  Time until;
  /// Grows with any work whose length is not known.
  uint32_t unknowns;
};

UntimedWork untimed_work();
/// `expected` is 0 if it is not known. Of threads that add at once, one's kernel may be missed.
void add_untimed_work(Time now, Time expected);

/// From this length on, a wait for the host is seen even while kernels are only counted.
inline Time least_stall() { return recorder::ticks_for_ns(format::kTickNs); }

}  // namespace lagline::cuda
