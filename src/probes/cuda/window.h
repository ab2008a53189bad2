// The window in which GPU counters are read: --counters-from, --counters-to and --counters-kernel.
#pragma once

#include "probes/cuda/probe.h"

namespace lagline::cuda {

enum class Trigger : uint8_t { none, time, kernel, call, range };

/// Reads the settings, once. NVTX ranges may come before CUDA starts.
void load_window();

/// A kernel is named by its symbol.
void window_event_begins(Trigger kind, std::string_view name);
/// Returns true if the window has just closed.
bool window_event_ends(Trigger kind, std::string_view name);
/// Whether the end of such an event could close the window.
bool window_ends_with(Trigger kind, std::string_view name);
/// Does what window_event_ends() would for an event of which window_ends_with() was true.
bool count_window_ending();
bool window_depends_on_call(std::string_view name);

bool window_is_open();
/// It will not open again.
bool window_has_ended();
bool has_chosen_kernels();
bool is_chosen_kernel(std::string_view symbol);

/// Says what never happened, if the window never opened or never closed.
Message explain_window();

}  // namespace lagline::cuda
