// Regions and kernels. Their boundaries are steps that take no time, so the computation between
// them forms edges like any other, and a region's time is that of the steps within it.
#include "format/hash.h"
#include "recorder/thread_details.h"

namespace lagline::recorder {
namespace {

using format::CellKey;

uint32_t region_id(Recording& recording, uint32_t parent, const Name& name) {
  Tables& tables = recording.tables;
  const uint64_t hash = format::mix(uint64_t{parent} << 48, reinterpret_cast<uintptr_t>(&name));
  const auto matches = [&](uint32_t id) {
    return tables.regions[id].name == &name && tables.regions[id].parent == parent;
  };
  uint32_t id = tables.region_index.find(hash, matches);
  if (id != 0) return id;

  // Every name keeps the room for a node at the top of the tree.
  const uint32_t limit = format::kMaxRegions - 1 - (parent == 0 ? 0 : kMaxNames);
  const uint32_t end_site = pathless_site(recording, name);
  if (const Guard guard{tables.lock}) {
    id = tables.region_index.find(hash, matches);
    if (id == 0 && tables.region_count < limit) {
      id = ++tables.region_count;
      tables.regions[id] = {&name, parent, end_site};
      emit(Stream::catalog, format::Region{id, parent, tables.sites[end_site].name});
      tables.region_index.insert(hash, id);
    }
  }
  if (id != 0 || parent == 0) return id;
  note("the tree of regions is too large; further regions are shown at its top");
  return region_id(recording, 0, name);
}

/// The region that each site opened last: the first guess.
constinit std::atomic<uint16_t> last_region_of_site[format::kMaxSites] = {};

[[gnu::always_inline]] inline uint32_t region_at(Recording& recording, uint32_t site,
                                                 uint32_t parent, const Name& name) {
  uint32_t id = last_region_of_site[site].load(std::memory_order_acquire);
  const auto& guess = recording.tables.regions[id];
  if (guess.name != &name || guess.parent != parent) [[unlikely]] {
    id = region_id(recording, parent, name);
    last_region_of_site[site].store(id, std::memory_order_release);
  }
  return id;
}

void set_region(Thread* thread, uint32_t id) {
  constexpr uint64_t kRegionBits = uint64_t{format::kMaxRegions - 1} << CellKey::kRegionShift;
  thread->place = (thread->place & ~kRegionBits) | uint64_t{id} << CellKey::kRegionShift;
  thread->live->region.set(id);
}

/// Takes an entry off the stack. Regions of other domains that are open above it move down.
void remove_entry(Thread* thread, uint32_t index) {
  RegionStack& stack = thread->details->regions;
  uint32_t innermost = index > 0 ? stack.entries[index - 1].id : 0;
  for (--stack.depth; index < stack.depth; ++index) {
    const Name* name = stack.entries[index + 1].name;
    innermost = region_id(*thread->details->recording, innermost, *name);
    stack.entries[index] = {name, innermost};
  }
  set_region(thread, innermost);
}

/// The stack must follow the program even while nothing is recorded, or it would go out of step.
Thread* paused_thread() { return current_thread->gate == kOpen ? current_thread : nullptr; }

bool is_of(const RegionStack::Entry& entry, Domain domain, Role role) {
  return entry.name->domain == domain && entry.name->role == role;
}

[[gnu::always_inline]] inline void add_end_step(Thread* thread, uint32_t id) {
  const uint32_t site = thread->details->recording->tables.regions[id].end_site;
  add_step(thread, format::CellKind::region_end, site, thread->begin, {});
}

/// For all but the usual case: the innermost region ends while recording goes on.
[[gnu::noinline]] bool end_any_region(Thread* recorded, Domain domain, Role role) {
  Thread* thread = recorded != nullptr ? recorded : paused_thread();
  // Its beginning was ignored for the same reason.
  if (thread == nullptr) return true;
  RegionStack& stack = thread->details->regions;
  uint32_t above = stack.depth;
  while (above > 0 && !is_of(stack.entries[above - 1], domain, role)) --above;
  const bool found = above > 0 || stack.too_deep > 0;
  if (stack.too_deep > 0) {
    --stack.too_deep;
  } else if (found) {
    if (recorded != nullptr) {
      // The gap belongs to the innermost region, which is not the one that ends.
      add_step(thread, format::CellKind::region_begin, 0, thread->begin, {});
      set_region(thread, stack.entries[above - 1].id);
      add_end_step(thread, stack.entries[above - 1].id);
    }
    remove_entry(thread, above - 1);
  }
  reopen_gate(thread);
  return found;
}

}  // namespace

void begin_region(const Name& name, Caller caller, uint64_t bytes) {
  Thread* recorded = begin_step(caller);
  Thread* thread = recorded != nullptr ? recorded : paused_thread();
  if (thread == nullptr) return;
  RegionStack& stack = thread->details->regions;
  if (stack.depth == RegionStack::kMaxDepth) [[unlikely]] {
    if (stack.too_deep++ == 0) note("regions nested more than 64 deep are counted but not timed");
    add_counted(name, bytes);
  } else {
    uint32_t site = 0;
    if (recorded != nullptr) [[likely]] {
      site = find_site(thread, name, caller);
      add_step(thread, format::CellKind::region_begin, site, thread->begin, {.bytes = bytes});
    }
    const uint32_t id = region_at(*thread->details->recording, site, current_region(), name);
    stack.entries[stack.depth++] = {&name, id};
    set_region(thread, id);
  }
  reopen_gate(thread);
}

bool end_region(Domain domain, Role role, Caller caller) {
  Thread* thread = begin_step(caller);
  if (thread == nullptr) [[unlikely]] {
    return end_any_region(nullptr, domain, role);
  }
  RegionStack& stack = thread->details->regions;
  const uint32_t depth = stack.depth;
  if (depth == 0 || stack.too_deep > 0 || !is_of(stack.entries[depth - 1], domain, role))
      [[unlikely]] {
    return end_any_region(thread, domain, role);
  }
  add_end_step(thread, stack.entries[depth - 1].id);
  stack.depth = depth - 1;
  set_region(thread, depth > 1 ? stack.entries[depth - 2].id : 0);
  reopen_gate(thread);
  return true;
}

}  // namespace lagline::recorder
