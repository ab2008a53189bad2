// Lends CUPTI buffers, and turns the records that come back into totals and timed operations.
#pragma once

#include "probes/cuda/probe.h"

namespace lagline::cuda {

/// Registers the clock and the buffers. Nothing is traced until a kind is enabled.
Status prepare_activity();
/// Fetches finished records; with `last`, unfinished ones too. It adds no fence.
void flush_activity(bool last);
/// No record that is yet to come began before this time.
Time activity_settled_until(Time now);
/// Writes the process's record, if it has changed or if this is the last time.
void write_process_record(bool last);

}  // namespace lagline::cuda
