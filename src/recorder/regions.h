// begin_region() and end_region() to be inlined, for a probe whose ranges are many and short, and a
// help for one that is given a label's text at every event.
#pragma once

#include <cstring>

#include "recorder/thread_details.h"

namespace lagline::recorder {

namespace slow {
/// For all but the usual case: there is room on the stack, and recording goes on.
void begin_any_region(Thread* recorded, const Name& name, uint64_t bytes);
/// For all but the usual case: the innermost region ends while recording goes on.
bool end_any_region(Thread* recorded, Domain domain, Role role);
uint32_t find_region(Recording& recording, uint32_t site, uint32_t parent, const Name& name);
/// The region that each site opened last: the first guess.
[[gnu::visibility("hidden")]] extern std::atomic<uint16_t> last_region_of_site[format::kMaxSites];
}  // namespace slow

[[gnu::always_inline]] inline void set_region(Thread* thread, uint32_t id) {
  thread->place = in_region(thread->place, id);
  thread->live->region.set(id);
}

[[gnu::always_inline]] inline void open_region(Thread* thread, uint32_t site, const Name& name) {
  Recording& recording = *thread->details->recording;
  const auto& regions = recording.tables.regions;
  const uint32_t parent = region_of(thread->place);
  uint32_t id = slow::last_region_of_site[site].load(std::memory_order_acquire);
  if (regions[id].name != &name || regions[id].parent != parent) [[unlikely]] {
    id = slow::find_region(recording, site, parent, name);
  }
  RegionStack& stack = thread->details->regions;
  stack.entries[stack.depth++] = {&name, id, regions[id].end_site};
  set_region(thread, id);
}

[[gnu::always_inline]] inline void begin_region_inline(const Name& name, Caller caller,
                                                       uint64_t bytes = 0,
                                                       Follows follows = Follows::later) {
  Thread* thread = begin_step(caller, Domain::user, follows);
  if (thread == nullptr || thread->details->regions.depth == RegionStack::kMaxDepth) [[unlikely]] {
    return slow::begin_any_region(thread, name, bytes);
  }
  const uint32_t site = find_site(thread, name, caller);
  add_step(thread, format::CellKind::region_begin, site, thread->begin, {.bytes = bytes});
  open_region(thread, site, name);
  reopen_gate(thread);
}

[[gnu::always_inline]] inline bool end_region_inline(Domain domain, Role role, Caller caller,
                                                     Follows follows = Follows::later) {
  Thread* thread = begin_step(caller, Domain::user, follows);
  if (thread == nullptr) [[unlikely]] {
    return slow::end_any_region(nullptr, domain, role);
  }
  RegionStack& stack = thread->details->regions;
  const uint32_t depth = stack.depth;
  if (depth == 0 || stack.too_deep > 0 || !stack.entries[depth - 1].is_of(domain, role))
      [[unlikely]] {
    return slow::end_any_region(thread, domain, role);
  }
  const uint32_t site = stack.entries[depth - 1].end_site;
  add_step(thread, format::CellKind::region_end, site, thread->begin, {});
  stack.depth = depth - 1;
  set_region(thread, depth > 1 ? stack.entries[depth - 2].id : 0);
  reopen_gate(thread);
  return true;
}

/// Whether the C string `text` is `name`, which holds no zero.
[[gnu::always_inline]] inline bool spells(const char* text, std::string_view name) {
  const size_t size = name.size();
  return std::strncmp(text, name.data(), size) == 0 && text[size] == '\0';
}

/// The name that came next when this thread last stood where it stands now, if `text` spells it.
/// Programs repeat themselves, so this mostly saves the hashing in intern().
[[gnu::always_inline]] inline const Name* expected_name(Domain domain, Role role,
                                                        const char* text) {
  const Thread* thread = current_thread;
  if (thread->gate != kOpen && thread->gate != kInCountedRegion) [[unlikely]] {
    return nullptr;
  }
  const Name* name = thread->path->successor->name;
  const bool is_it =
      name != nullptr && name->domain == domain && name->role == role && spells(text, name->text);
  return __builtin_expect(is_it, true) ? name : nullptr;
}

}  // namespace lagline::recorder
