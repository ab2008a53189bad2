// What the hooks share: whether Kokkos's events are recorded.
#pragma once

#include <atomic>

namespace lagline::kokkos {

/// Set by Kokkos's init. Programs that find a hook by name and call it on their own leave it unset.
[[gnu::visibility("hidden")]] extern std::atomic<bool> recording_kokkos;

inline bool is_recording() { return recording_kokkos.load(std::memory_order_relaxed); }

/// Whether Kokkos has called its tool's init, and so is the one to finalise the hosted tools.
bool kokkos_has_started();
/// Leaves a note if more regions were pushed than popped.
void note_open_regions();

}  // namespace lagline::kokkos
