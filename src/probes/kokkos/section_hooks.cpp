// The hooks of what does not nest: sections, which may overlap and cross threads, and events.
#include "probes/kokkos/host.h"
#include "probes/kokkos/labels.h"
#include "probes/kokkos/probe.h"
#include "recorder/calls.h"
#include "recorder/lock.h"

namespace lagline::kokkos {
namespace {

constexpr uint32_t kMaxSections = 16384;

struct Section {
  std::atomic<bool> exists;
  /// Null if Kokkos is not recorded.
  const Name* name;
  /// 0 while it is stopped.
  std::atomic<format::Time> started;
  uint32_t next_free;
  uint32_t tool_ids[kMaxTools];
};

/// Ids count from 1. Kokkos gets 0 for a section that found no room.
constinit Section sections[kMaxSections + 1] = {};
constinit recorder::Lock sections_lock;
uint32_t sections_used = 0;
uint32_t first_free_section = 0;

uint32_t claim_section() {
  const recorder::Guard guard{sections_lock};
  if (!guard) return 0;
  if (first_free_section == 0) return sections_used < kMaxSections ? ++sections_used : 0;
  return std::exchange(first_free_section, sections[first_free_section].next_free);
}

/// Passes the event on, to each tool under its own id. Null for an id that names no section.
template <auto kHook>
Section* forward_section(uint32_t id) {
  if (handled_by_other_tool<kHook>(id) || id > kMaxSections || !sections[id].exists) {
    return nullptr;
  }
  for (const Tool& tool : tools()) call_tool<kHook>(tool, sections[id].tool_ids[tool.index]);
  return &sections[id];
}

}  // namespace

LAGLINE_EXPORT void kokkosp_create_profile_section(const char* label, uint32_t* id) {
  if (handled_by_other_tool<&Hooks::create_profile_section>(label, id) || id == nullptr) return;
  *id = claim_section();
  if (*id == 0) return recorder::note("only 16,384 Kokkos sections at a time are followed");
  Section& section = sections[*id];
  section.name = is_recording() ? &name_for(KokkosKind::section, label) : nullptr;
  section.started = 0;
  for (const Tool& tool : tools()) {
    section.tool_ids[tool.index] = 0;
    call_tool<&Hooks::create_profile_section>(tool, label, &section.tool_ids[tool.index]);
  }
  section.exists = true;
}

LAGLINE_EXPORT void kokkosp_start_profile_section(uint32_t id) {
  Section* section = forward_section<&Hooks::start_profile_section>(id);
  if (section == nullptr || section->name == nullptr) return;
  format::Time stopped = 0;
  if (!section->started.compare_exchange_strong(stopped, recorder::ticks())) {
    recorder::note("a Kokkos section was started twice; it is timed from the first start");
  }
}

LAGLINE_EXPORT void kokkosp_stop_profile_section(uint32_t id) {
  const format::Time now = recorder::ticks();
  Section* section = forward_section<&Hooks::stop_profile_section>(id);
  if (section == nullptr || section->name == nullptr) return;
  if (const format::Time started = section->started.exchange(0)) {
    recorder::add_counted(*section->name, 0, now - started);
  } else {
    recorder::note("a Kokkos section was stopped without a start; that stop is left out");
  }
}

LAGLINE_EXPORT void kokkosp_destroy_profile_section(uint32_t id) {
  Section* section = forward_section<&Hooks::destroy_profile_section>(id);
  if (section == nullptr || !section->exists.exchange(false)) return;
  if (section->started != 0) {
    recorder::note("a Kokkos section was destroyed before its stop; that start is left out");
  }
  if (const recorder::Guard guard{sections_lock}) {
    section->next_free = std::exchange(first_free_section, id);
  }
}

LAGLINE_EXPORT void kokkosp_profile_event(const char* label) {
  if (handled_by_other_tool<&Hooks::profile_event>(label)) return;
  if (is_recording()) recorder::add_counted(name_for(KokkosKind::event, label));
  call_tools<&Hooks::profile_event>(label);
}

}  // namespace lagline::kokkos
