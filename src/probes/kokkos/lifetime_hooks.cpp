// The hooks by which Kokkos starts, sets up and ends its tool.
#include <pthread.h>

#include <cstdio>

#include "probes/kokkos/host.h"
#include "probes/kokkos/labels.h"
#include "probes/kokkos/memory.h"
#include "probes/kokkos/probe.h"
#include "recorder/keep_errno.h"

namespace lagline::kokkos {

constinit std::atomic<bool> recording_kokkos = false;

namespace {

constinit std::atomic<bool> init_was_called = false;

void restart_in_child() {
  forget_descriptions();
  forget_allocations();
}

void start_recording_kokkos() {
  const recorder::KeepErrno keep;
  if (!recorder::enabled("kokkos") || !recorder::start(/*alone=*/true)) return;
  recorder::set_source("kokkos", true);
  recorder::at_finish(note_open_regions);
  pthread_atfork(nullptr, nullptr, restart_in_child);
  recording_kokkos = true;
}

/// A process may hold several copies of Kokkos, as Python modules bring. The last one to end
/// finalises the tools.
constinit std::atomic<int> running_copies = 0;

}  // namespace

bool kokkos_has_started() { return init_was_called; }

LAGLINE_EXPORT void kokkosp_init_library(int position, uint64_t version, uint32_t device_count,
                                         void* devices) {
  if (handled_by_other_tool<&Hooks::init_library>(position, version, device_count, devices)) {
    return;
  }
  ++running_copies;
  if (init_was_called.exchange(true)) return;
  start_recording_kokkos();
  start_tools({position, version, device_count, devices});
}

/// Recording goes on to the end of the process, so it does not matter when this comes, or whether.
LAGLINE_EXPORT void kokkosp_finalize_library() {
  if (handled_by_other_tool<&Hooks::finalize_library>()) return;
  if (--running_copies == 0) finalize_tools();
}

LAGLINE_EXPORT void kokkosp_request_tool_settings(uint32_t count, ToolSettings* settings) {
  if (handled_by_other_tool<&Hooks::request_tool_settings>(count, settings)) return;
  if (settings != nullptr) settings->requires_global_fencing = tools_want_fences();
}

LAGLINE_EXPORT void kokkosp_provide_tool_programming_interface(uint32_t count,
                                                               ToolActions actions) {
  if (handled_by_other_tool<&Hooks::provide_tool_programming_interface>(count, actions)) return;
  if (count > 0) set_kokkos_fence(actions.fence);
}

LAGLINE_EXPORT void kokkosp_parse_args(int argc, char** argv) {
  if (!handled_by_other_tool<&Hooks::parse_args>(argc, argv)) pass_arguments(argc, argv);
}

LAGLINE_EXPORT void kokkosp_print_help(char* program) {
  if (handled_by_other_tool<&Hooks::print_help>(program)) return;
  if (tools().empty()) std::puts("Lagline takes no tool arguments; see `lagline run --help`.");
  call_tools<&Hooks::print_help>(program);
}

LAGLINE_EXPORT void kokkosp_declare_metadata(const char* key, const char* value) {
  if (handled_by_other_tool<&Hooks::declare_metadata>(key, value)) return;
  if (is_recording()) record_metadata(key, value);
  call_tools<&Hooks::declare_metadata>(key, value);
}

}  // namespace lagline::kokkos
