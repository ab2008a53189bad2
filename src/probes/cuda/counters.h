// Reads GPU hardware counters while the window is open. Counting starts at a launch.
#pragma once

#include "probes/cuda/probe.h"

namespace lagline::cuda {

/// Whether --counters named any for a GPU. Set by prepare_counters().
extern bool counters_wanted;

void prepare_counters();

// These come in pairs, around the driver's launch.
void counters_before_launch(nvidia::Context context, uint32_t device, const char* symbol);
void counters_after_launch(const char* symbol);
void counters_before_graph(nvidia::Context context, uint32_t device);
/// NCCL is about to queue an operation.
void counters_before_exchange();

/// The window has closed: waits for the GPU and reads the values.
void close_counters();
/// The context is about to be destroyed.
void release_counters(nvidia::Context context);
/// The program's own tool gets CUPTI. Counting ends for good: it waits for the GPU, which would
/// spoil a graph whose capture began unseen.
void give_up_counters();
/// Writes the sums so far. The `last` time, it first closes all and says what went wrong.
void write_counters(bool last);

}  // namespace lagline::cuda
