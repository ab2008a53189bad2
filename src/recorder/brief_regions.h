// Regions and kernels under the budget of budget.h. One that is brief, frequent and holds no step
// is only counted: its time stays in the gap around it, and one in 61 is timed for an estimate.
//
// That would mostly miss a rare long one, which may hold all of the time. But such a one soon lasts
// across a look of the observer's, and its site is then timed again.
#pragma once

#include "recorder/regions.h"

namespace lagline::recorder {

namespace slow {
/// Returns false if the region is to be timed.
bool begin_counted_region(Thread* thread, const Name& name, Caller caller);
void estimate_region(const Thread* thread, const RegionBudget::Open& open);
/// After the end of a region that began at `path`, and whose time lies in the gaps of `inside`.
/// Returns whether it is spared from now on.
bool charge_for_region(Thread* thread, KnownPath& path, const format::LiveCell& inside,
                       Caller caller);
}  // namespace slow

/// Each of these needs both ends of every region.
inline constexpr uint32_t kWantsEveryStep = kTraced | kListenedTo | kCounted;

[[gnu::always_inline]] inline void set_gate(Thread* thread, uintptr_t gate) {
  std::atomic_signal_fence(std::memory_order_seq_cst);
  thread->gate = gate;
  std::atomic_signal_fence(std::memory_order_seq_cst);
}

/// Returns null, having done nothing, unless `path` is spared where the thread stands.
[[gnu::always_inline]] inline RegionBudget::Open* open_counted_region(Thread* thread,
                                                                      KnownPath* path) {
  RegionBudget& budget = *thread->region_budget;
  CountedRegion& region = budget.regions[path->counted_region];
  if (region.outer != region_of(thread->place) || budget.depth == std::size(budget.open) ||
      (thread->extras & kWantsEveryStep) != 0 ||
      thread->attention.load(std::memory_order_relaxed) == 0) [[unlikely]] {
    return nullptr;
  }
  thread->path = path;
  region.cell->count.add(1);
  RegionBudget::Open& open = budget.open[budget.depth] = {&region, budget.last_look->get(), 0};
  // In an order that a signal handler may jump out of.
  std::atomic_signal_fence(std::memory_order_seq_cst);
  ++budget.depth;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  thread->place = in_region(thread->place, region.id);
  return &open;
}

/// Returns false if the region is to be timed.
[[gnu::always_inline]] inline bool try_counted_region(const Name& name, Caller caller) {
  Thread* thread = current_thread;
  const uintptr_t gate = thread->gate;
  if (thread->region_budget == nullptr || (gate != kOpen && gate != kInCountedRegion)) return false;
  set_gate(thread, caller.sp);
  KnownPath* path = thread->path->successor;
  if (--thread->region_budget->regions_until_timed != 0 && path->matches(name, caller) &&
      open_counted_region(thread, path) != nullptr) [[likely]] {
    set_gate(thread, kInCountedRegion);
    return true;
  }
  return slow::begin_counted_region(thread, name, caller);
}

/// begin_region() for one that neither waits for a device nor moves bytes.
[[gnu::always_inline]] inline void begin_sparable_region(const Name& name, Caller caller) {
  Thread* thread = current_thread;
  if (try_counted_region(name, caller)) return;
  begin_region_inline(name, caller);
  if (thread->gate == kOpen) thread->last_timed_region = thread->path;
}

/// Returns false if the innermost region is another.
[[gnu::always_inline]] inline bool end_counted_region(Thread* thread, Domain domain, Role role,
                                                      Caller caller) {
  set_gate(thread, caller.sp);
  RegionBudget& budget = *thread->region_budget;
  // A signal handler's call may just have had it timed.
  const RegionBudget::Open* open = budget.depth > 0 ? &budget.open[budget.depth - 1] : nullptr;
  const bool is_it =
      open != nullptr && open->region->name->domain == domain && open->region->name->role == role;
  if (is_it) [[likely]] {
    if (open->begin != 0 || open->look != budget.last_look->get()) [[unlikely]] {
      slow::estimate_region(thread, *open);
    }
    thread->place = in_region(thread->place, region_of(open->region->cell->key.place));
    std::atomic_signal_fence(std::memory_order_seq_cst);
    --budget.depth;
  }
  set_gate(thread, budget.depth > 0 ? kInCountedRegion : kOpen);
  return is_it;
}

/// end_region() for such a one.
[[gnu::always_inline]] inline bool end_sparable_region(Domain domain, Role role, Caller caller) {
  Thread* thread = current_thread;
  if (thread->gate == kInCountedRegion && end_counted_region(thread, domain, role, caller))
    return true;
  const uint32_t from = from_of(thread->place);
  const bool was_open = end_region_inline(domain, role, caller);
  KnownPath* path = thread->last_timed_region;
  if (thread->gate != kOpen || path == nullptr) return was_open;
  const bool held_no_step = path->site == from && path->name != nullptr && path->name->role == role;
  if (held_no_step && ++path->uncharged_calls == kCallsPerCharge) [[unlikely]] {
    slow::charge_for_region(thread, *path, *thread->last_cell, caller);
  }
  return was_open;
}

}  // namespace lagline::recorder
