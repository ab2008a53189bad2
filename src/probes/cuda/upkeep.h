// The periodic work, for which the probe has no thread. Most is done on CUPTI's thread, whenever
// that brings a buffer. CUPTI brings only full ones, so a program that launches little asks for the
// others itself, a few times a second at the end of a CUDA call.
#pragma once

#include "probes/cuda/probe.h"

namespace lagline::cuda {

void tend_after_buffer();
/// Mostly one comparison. `waited`: the call has waited for the GPU, whose records are now whole.
void tend_after_call(Time now, bool waited);
/// Writes all totals, since no more buffers may come.
void tend_in_full();

}  // namespace lagline::cuda
