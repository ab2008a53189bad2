// The hooks of all that nests: kernels, fences, deep copies and regions. Fences and copies are
// regions to the recorder, not calls, so that the GPU calls within them are recorded too. The
// hosted tools' own time lies outside each range.
#include "probes/kokkos/labels.h"
#include "probes/kokkos/memory.h"
#include "probes/kokkos/probe.h"
#include "probes/kokkos/tool_ids.h"
#include "recorder/brief_regions.h"

namespace lagline::kokkos {
namespace {

using recorder::Caller;

/// Deeper regions are only counted. That leaves the recorder's stack room for kernels, even in a
/// loop that lacks a pop.
constexpr uint32_t kDeepestTimedRegion = 48;

struct ThreadRanges {
  uint32_t open_regions;
  /// The deep copy that is open, if the device may go on with it after its end.
  const Name* unfenced_copy;
  bool ended_with_fence;
};
__thread ThreadRanges ranges __attribute__((tls_model("initial-exec")));

/// Of all threads.
constinit std::atomic<int64_t> open_regions = 0;

/// Whether Lagline is the only tool, and recording.
[[gnu::always_inline]] inline bool is_alone() {
  return running_tool == nullptr && is_recording() && tools().empty();
}

template <BeginHook kHook>
[[gnu::noinline]] void begin_kernel_among_tools(KokkosKind kind, const char* label, uint32_t device,
                                                uint64_t* id, Caller caller) {
  if (handled_by_other_tool<kHook>(label, device, id)) return;
  if (id != nullptr) *id = tools().empty() ? 0 : begin_in_tools(kHook, label, device);
  if (is_recording()) recorder::begin_region(name_for(kind, label, is_accelerator(device)), caller);
}

template <EndHook kHook>
[[gnu::noinline]] void end_kernel_among_tools(uint64_t id, Caller caller) {
  if (handled_by_other_tool<kHook>(id)) return;
  if (is_recording()) recorder::end_region(Domain::kokkos, Role::kernel, caller);
  if (id != 0) end_in_tools(kHook, id);
}

template <BeginHook kHook>
[[gnu::always_inline]] inline void begin_kernel(KokkosKind kind, const char* label, uint32_t device,
                                                uint64_t* id, Caller caller) {
  if (!is_alone() || id == nullptr) [[unlikely]] {
    return begin_kernel_among_tools<kHook>(kind, label, device, id, caller);
  }
  *id = 0;
  const Name& name = name_for(kind, label, is_accelerator(device));
  if (is_accelerator(device)) return recorder::begin_region(name, caller);
  recorder::begin_sparable_region(name, caller);
}

template <EndHook kHook>
[[gnu::always_inline]] inline void end_kernel(uint64_t id, Caller caller) {
  if (!is_alone() || id != 0) [[unlikely]] {
    return end_kernel_among_tools<kHook>(id, caller);
  }
  recorder::end_sparable_region(Domain::kokkos, Role::kernel, caller);
}

bool is_tool_fence(const char* label) {
  return label != nullptr && std::string_view(label).ends_with("Kokkos Profile Tool Fence");
}

/// Kokkos announces the filling of a view as a copy from the host.
bool is_fill(const char* source_label) {
  const std::string_view label = source_label != nullptr ? source_label : "";
  return label == "Scalar" || label == "(none)";
}

void begin_copy(std::string_view from, std::string_view to, uint64_t bytes, Caller caller) {
  char text[16 + 2 * sizeof(SpaceHandle)];
  char* end = text;
  for (const std::string_view part : {std::string_view("deep_copy "), from, {"->"}, to}) {
    end = static_cast<char*>(mempcpy(end, part.data(), part.size()));
  }
  const Name& name = recorder::intern(Domain::kokkos, Role::region, {text, end});
  // Once the table of names is full, all new pairs share one name, which then stands for none.
  if (name.text == std::string_view(text, end)) {
    describe(name, {.kind = KokkosKind::deep_copy, .from = from, .to = to});
    const bool on_host = to == "Host" && (from == "Host" || from == "Scalar");
    ranges.unfenced_copy = on_host ? nullptr : &name;
    ranges.ended_with_fence = false;
  }
  recorder::begin_region(name, caller, bytes);
}

void end_copy(Caller caller) {
  recorder::end_region(Domain::kokkos, Role::region, caller);
  const Name* name = std::exchange(ranges.unfenced_copy, nullptr);
  if (name != nullptr && !ranges.ended_with_fence) {
    describe(*name, {.kind = KokkosKind::deep_copy, .asynchronous = true});
  }
}

void push_region(const char* label, Caller caller) {
  const Name& name = name_for(KokkosKind::region, label);
  ++open_regions;
  if (++ranges.open_regions <= kDeepestTimedRegion)
    return recorder::begin_sparable_region(name, caller);
  recorder::add_counted(name);
  if (ranges.open_regions == kDeepestTimedRegion + 1) {
    recorder::note("Kokkos regions nested more than 48 deep are counted but not timed");
  }
}

void pop_region(Caller caller) {
  if (ranges.open_regions > 0) {
    --open_regions;
    if (ranges.open_regions-- <= kDeepestTimedRegion) {
      recorder::end_sparable_region(Domain::kokkos, Role::region, caller);
    }
  } else if (open_regions > 0) {
    --open_regions;
    recorder::note(
        "Kokkos's popRegion was called on another thread than its pushRegion; "
        "that region stays open, and its time runs to its thread's last call");
  } else {
    recorder::note("Kokkos's popRegion was called with no region open; the extra pop is left out");
  }
}

}  // namespace

void note_open_regions() {
  if (open_regions <= 0) return;
  recorder::note(
      "a Kokkos region was pushed and never popped; its time runs to its thread's last call");
}

#define LAGLINE_KOKKOS_KERNEL(kind)                                                            \
  LAGLINE_EXPORT void kokkosp_begin_##kind(const char* label, uint32_t device, uint64_t* id) { \
    begin_kernel<&Hooks::begin_##kind>(KokkosKind::kind, label, device, id, LAGLINE_CALLER()); \
  }                                                                                            \
  LAGLINE_EXPORT void kokkosp_end_##kind(uint64_t id) {                                        \
    end_kernel<&Hooks::end_##kind>(id, LAGLINE_CALLER());                                      \
  }
LAGLINE_KOKKOS_KERNEL(parallel_for)
LAGLINE_KOKKOS_KERNEL(parallel_reduce)
LAGLINE_KOKKOS_KERNEL(parallel_scan)
#undef LAGLINE_KOKKOS_KERNEL

LAGLINE_EXPORT void kokkosp_begin_fence(const char* label, uint32_t device, uint64_t* id) {
  if (handled_by_other_tool<&Hooks::begin_fence>(label, device, id) || id == nullptr) return;
  const bool hosting = !tools().empty();
  const bool for_tools = hosting && is_tool_fence(label);
  *id = hosting ? begin_in_tools(&Hooks::begin_fence, label, device, for_tools) : 0;
  if (is_recording() && !for_tools) {
    recorder::begin_region(name_for(KokkosKind::fence, label), LAGLINE_CALLER());
  }
}

LAGLINE_EXPORT void kokkosp_end_fence(uint64_t id) {
  if (handled_by_other_tool<&Hooks::end_fence>(id)) return;
  if (is_recording() && (id & kToolFenceBit) == 0) {
    recorder::end_region(Domain::kokkos, Role::region, LAGLINE_CALLER());
    ranges.ended_with_fence = true;
  }
  if (id != 0) end_in_tools(&Hooks::end_fence, id);
}

LAGLINE_EXPORT void kokkosp_begin_deep_copy(SpaceHandle to, const char* to_label,
                                            const void* to_address, SpaceHandle from,
                                            const char* from_label, const void* from_address,
                                            uint64_t bytes) {
  constexpr auto kHook = &Hooks::begin_deep_copy;
  if (handled_by_other_tool<kHook>(to, to_label, to_address, from, from_label, from_address,
                                   bytes)) {
    return;
  }
  call_tools<kHook>(to, to_label, to_address, from, from_label, from_address, bytes);
  if (!is_recording()) return;
  begin_copy(is_fill(from_label) ? "Scalar" : space_name(from), space_name(to), bytes,
             LAGLINE_CALLER());
}

LAGLINE_EXPORT void kokkosp_end_deep_copy() {
  if (handled_by_other_tool<&Hooks::end_deep_copy>()) return;
  if (is_recording()) end_copy(LAGLINE_CALLER());
  call_tools<&Hooks::end_deep_copy>();
}

LAGLINE_EXPORT void kokkosp_push_profile_region(const char* label) {
  if (handled_by_other_tool<&Hooks::push_profile_region>(label)) return;
  push_tool_region(label);
  if (is_recording()) push_region(label, LAGLINE_CALLER());
}

LAGLINE_EXPORT void kokkosp_pop_profile_region() {
  if (handled_by_other_tool<&Hooks::pop_profile_region>()) return;
  if (is_recording()) pop_region(LAGLINE_CALLER());
  pop_tool_region();
}

}  // namespace lagline::kokkos
