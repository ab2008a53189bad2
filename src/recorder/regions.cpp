// Regions and kernels. Their boundaries are steps that take no time, so the computation between
// them forms edges like any other, and a region's time is that of the steps within it.
#include "recorder/regions.h"

#include "format/hash.h"

namespace lagline::recorder {
namespace {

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

/// Takes an entry off the stack. Regions of other domains that are open above it move down.
void remove_entry(Thread* thread, uint32_t index) {
  RegionStack& stack = thread->details->regions;
  Recording& recording = *thread->details->recording;
  uint32_t innermost = index > 0 ? stack.entries[index - 1].id : 0;
  for (--stack.depth; index < stack.depth; ++index) {
    const Name* name = stack.entries[index + 1].name;
    innermost = region_id(recording, innermost, *name);
    stack.entries[index] = {name, innermost, recording.tables.regions[innermost].end_site};
  }
  set_region(thread, innermost);
}

/// The stack must follow the program even while nothing is recorded, or it would go out of step.
Thread* paused_thread() { return current_thread->gate == kOpen ? current_thread : nullptr; }

}  // namespace

constinit std::atomic<uint16_t> slow::last_region_of_site[format::kMaxSites] = {};

uint32_t slow::find_region(Recording& recording, uint32_t site, uint32_t parent, const Name& name) {
  const uint32_t id = region_id(recording, parent, name);
  last_region_of_site[site].store(id, std::memory_order_release);
  return id;
}

void slow::begin_any_region(Thread* recorded, const Name& name, uint64_t bytes) {
  Thread* thread = recorded != nullptr ? recorded : paused_thread();
  if (thread == nullptr) return;
  RegionStack& stack = thread->details->regions;
  if (stack.depth < RegionStack::kMaxDepth) {
    open_region(thread, 0, name);
  } else {
    if (stack.too_deep++ == 0) note("regions nested more than 64 deep are counted but not timed");
    add_counted(name, bytes);
  }
  reopen_gate(thread);
}

bool slow::end_any_region(Thread* recorded, Domain domain, Role role) {
  Thread* thread = recorded != nullptr ? recorded : paused_thread();
  // Its beginning was ignored for the same reason.
  if (thread == nullptr) return true;
  RegionStack& stack = thread->details->regions;
  uint32_t above = stack.depth;
  while (above > 0 && !stack.entries[above - 1].is_of(domain, role)) --above;
  const bool found = above > 0 || stack.too_deep > 0;
  if (stack.too_deep > 0) {
    --stack.too_deep;
  } else if (found) {
    if (recorded != nullptr) {
      // The gap belongs to the innermost region, which is not the one that ends.
      add_step(thread, format::CellKind::region_begin, 0, thread->begin, {});
      set_region(thread, stack.entries[above - 1].id);
      add_step(thread, format::CellKind::region_end, stack.entries[above - 1].end_site,
               thread->begin, {});
    }
    remove_entry(thread, above - 1);
  }
  reopen_gate(thread);
  return found;
}

void begin_region(const Name& name, Caller caller, uint64_t bytes) {
  begin_region_inline(name, caller, bytes);
}

bool end_region(Domain domain, Role role, Caller caller) {
  return end_region_inline(domain, role, caller);
}

}  // namespace lagline::recorder
