// When each class of kernels ran last, for format::Beats. The host may be many steps ahead of its
// GPU. The timeline calls these, under its lock.
#pragma once

#include "probes/cuda/probe.h"

namespace lagline::cuda {

bool reserve_beats();
void note_beat(uint32_t gpu_class, Time end);
/// Takes the classes of a slice, and leaves them in another order.
void add_beats(std::span<uint16_t> classes, Batch& batch);

}  // namespace lagline::cuda
