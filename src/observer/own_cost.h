// Measures what the observer can tell of Lagline's own cost. The calls' part is estimated
// afterwards.
#pragma once

#include "format/cost_records.h"
#include "observer/process_clock.h"

namespace lagline::observer {

/// On the thread that watches the process. `samples` is how many the kernel has taken of it.
format::OwnCost measure_own_cost(const format::Live& live, const ProcessClock& clock,
                                 uint64_t samples, bool is_last);

}  // namespace lagline::observer
