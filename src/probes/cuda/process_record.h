// Keeps the record of what holds for all of the process's devices. Any thread may call these.
#pragma once

#include "probes/cuda/probe.h"

namespace lagline::cuda {

/// Writes the first record, by which a process that is killed is known to have used CUDA.
void start_process_record();
void note_jit(const nvidia::JitActivity& jit);
/// The program's own tool has CUPTI from now on, or no longer.
void note_handed_over(bool handed_over);
/// Writes the record if it has changed.
void write_process_record();
/// `flushed` is false if CUPTI did not answer.
void finish_process_record(bool flushed);

}  // namespace lagline::cuda
