// What the host was doing while a GPU waited for it. That a GPU was idle is learnt only later, so
// the threads that launch are sampled all the time, and the samples that fall in a gap are kept.
//
// Each thread samples itself. Its first step after a sample's moment can tell where it stood then:
// in its last call if that ended later, and otherwise after it.
#pragma once

#include "probes/cuda/probe.h"

namespace lagline::cuda {

inline constexpr uint8_t kUnwatchedThread = 0;

bool reserve_host_samples();
/// The calling thread's number among those that are sampled, or kUnwatchedThread.
uint8_t watch_this_thread();

// The timeline calls these, under its lock.

/// The device had nothing to do for this share of the time from `begin` to `end`, when that thread
/// gave it work.
void credit_idle_time(uint32_t device, uint8_t host_thread, Time begin, Time end, float share);
void write_idle_hosts(uint32_t budget);

}  // namespace lagline::cuda
