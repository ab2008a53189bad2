// The hooks of allocations, and those that only hosted tools have a use for.
#include "probes/kokkos/host.h"
#include "probes/kokkos/memory.h"
#include "probes/kokkos/probe.h"
#include "recorder/recorder.h"

namespace lagline::kokkos {
namespace {

/// Returns whether the event is the program's own.
template <auto kHook>
bool forward_to_all(auto... arguments) {
  if (handled_by_other_tool<kHook>(arguments...)) return false;
  call_tools<kHook>(arguments...);
  return true;
}

template <auto kHook>
void forward_to_tuner(auto... arguments) {
  if (handled_by_other_tool<kHook>(arguments...)) return;
  if (const Tool* tool = tuning_tool()) call_tool<kHook>(*tool, arguments...);
}

}  // namespace

LAGLINE_EXPORT void kokkosp_allocate_data(SpaceHandle space, const char* label, const void* address,
                                          uint64_t bytes) {
  if (forward_to_all<&Hooks::allocate_data>(space, label, address, bytes) && is_recording()) {
    record_allocation(space, label, address, bytes);
  }
}

LAGLINE_EXPORT void kokkosp_deallocate_data(SpaceHandle space, const char* label,
                                            const void* address, uint64_t bytes) {
  if (forward_to_all<&Hooks::deallocate_data>(space, label, address, bytes) && is_recording()) {
    record_free(space, address, bytes);
  }
}

LAGLINE_EXPORT void kokkosp_dual_view_sync(const char* label, const void* address, bool to_device) {
  forward_to_all<&Hooks::dual_view_sync>(label, address, to_device);
}

LAGLINE_EXPORT void kokkosp_dual_view_modify(const char* label, const void* address,
                                             bool on_device) {
  forward_to_all<&Hooks::dual_view_modify>(label, address, on_device);
}

LAGLINE_EXPORT void kokkosp_declare_input_type(const char* name, size_t id, void* info) {
  forward_to_tuner<&Hooks::declare_input_type>(name, id, info);
}

LAGLINE_EXPORT void kokkosp_declare_output_type(const char* name, size_t id, void* info) {
  forward_to_tuner<&Hooks::declare_output_type>(name, id, info);
}

LAGLINE_EXPORT void kokkosp_request_values(size_t context, size_t input_count,
                                           const TuningValue* inputs, size_t output_count,
                                           TuningValue* outputs) {
  forward_to_tuner<&Hooks::request_values>(context, input_count, inputs, output_count, outputs);
}

LAGLINE_EXPORT void kokkosp_begin_context(size_t context) {
  forward_to_tuner<&Hooks::begin_context>(context);
}

LAGLINE_EXPORT void kokkosp_end_context(size_t context, TuningValue result) {
  forward_to_tuner<&Hooks::end_context>(context, result);
}

LAGLINE_EXPORT void kokkosp_declare_optimization_goal(size_t context, TuningGoal goal) {
  forward_to_tuner<&Hooks::declare_optimization_goal>(context, goal);
}

}  // namespace lagline::kokkos
