// Kokkos keeps one id for an open kernel or fence, and each hosted tool gives it one of its own. So
// Kokkos gets a ticket for a row that holds theirs.
#pragma once

#include "probes/kokkos/host.h"

namespace lagline::kokkos {

using BeginHook = void (*Hooks::*)(const char*, uint32_t, uint64_t*);
using EndHook = void (*Hooks::*)(uint64_t);

/// Set in the ticket of a fence that Kokkos makes for the tools' sake. Only the tools that asked
/// for such fences hear of it.
inline constexpr uint64_t kToolFenceBit = uint64_t{1} << 63;

/// Returns the ticket, which is never 0.
uint64_t begin_in_tools(BeginHook hook, const char* label, uint32_t device,
                        bool is_tool_fence = false);
void end_in_tools(EndHook hook, uint64_t ticket);

}  // namespace lagline::kokkos
