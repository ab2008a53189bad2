// Regions and kernels under the budget of budget.h. One that is brief, frequent and holds no call
// is only counted: its ends are no steps, and its time stays in the gap around it.
//
// That time is estimated by the kernel's coarse clock, which is cheap to read and moves every few
// milliseconds. The ticks that fall within a region add up to its time, however unevenly that is
// spread. Timing one region in many would mostly miss the rare long one.
#pragma once

#include "recorder/regions.h"

namespace lagline::recorder {

namespace slow {
/// These two return false, having done nothing, for a region that is timed.
bool begin_counted_region(Thread* thread, const Name& name, Caller caller);
bool end_counted_region(Thread* thread, Domain domain, Role role);
void charge_for_region(Thread* thread, KnownPath& path);
}  // namespace slow

/// begin_region() for one that neither waits for a device nor moves bytes.
[[gnu::always_inline]] inline void begin_sparable_region(const Name& name, Caller caller) {
  Thread* thread = current_thread;
  if (thread->counts_regions && slow::begin_counted_region(thread, name, caller)) return;
  begin_region_inline(name, caller);
  if (thread->gate == kOpen) thread->last_timed_region = thread->path;
}

/// end_region() for such a one.
[[gnu::always_inline]] inline bool end_sparable_region(Domain domain, Role role, Caller caller) {
  Thread* thread = current_thread;
  if (thread->gate == kInCountedRegion && slow::end_counted_region(thread, domain, role))
    return true;
  const uint32_t from = from_of(thread->place);
  const bool was_open = end_region_inline(domain, role, caller);
  KnownPath* path = thread->last_timed_region;
  if (thread->gate != kOpen || path == nullptr) return was_open;
  const bool held_no_step = path->site == from && path->name != nullptr && path->name->role == role;
  if (held_no_step && ++path->uncharged_calls == kCallsPerCharge) [[unlikely]] {
    slow::charge_for_region(thread, *path);
  }
  return was_open;
}

}  // namespace lagline::recorder
