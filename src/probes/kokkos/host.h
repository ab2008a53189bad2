// Hosts other Kokkos tools: each sees what it would see if Kokkos had loaded it alone.
#pragma once

#include <atomic>
#include <span>
#include <utility>

#include "probes/kokkos/abi.h"
#include "probes/kokkos/probe.h"

namespace lagline::kokkos {

inline constexpr size_t kMaxTools = 16;

struct Tool {
  Hooks hooks;
  void* library;
  bool wants_fences;
  /// Its place among the hosted tools.
  uint32_t index;
};

[[gnu::visibility("hidden")]] extern Tool tool_table[kMaxTools];
/// 0 before the tools' init and after their finalize.
[[gnu::visibility("hidden")]] extern std::atomic<uint32_t> tool_count;
/// The tool whose hook this thread is in, or null.
extern __thread const Tool* running_tool __attribute__((tls_model("initial-exec")));

inline std::span<const Tool> tools() {
  return {tool_table, tool_count.load(std::memory_order_acquire)};
}

/// Marks the thread as being in a tool for a scope.
class InTool {
 public:
  explicit InTool(const Tool& tool) : outer_(std::exchange(running_tool, &tool)) {}
  ~InTool() { running_tool = outer_; }
  InTool(const InTool&) = delete;
  InTool& operator=(const InTool&) = delete;

 private:
  const Tool* outer_;
};

/// Calls a hook if the tool has it.
template <auto kHook>
void call_tool(const Tool& tool, auto... arguments) {
  if (tool.hooks.*kHook == nullptr) return;
  const InTool in_tool(tool);
  (tool.hooks.*kHook)(arguments...);
}

template <auto kHook>
void call_tools(auto... arguments) {
  for (const Tool& tool : tools()) call_tool<kHook>(tool, arguments...);
}

/// The tool that a call of a hook is meant for, or null if it is meant for Lagline.
const Tool* addressed_tool();

/// The loader binds every call of a hook by name to the preloaded one. But an event that a tool
/// causes is that tool's alone: a fence that it asked for, or a call of its own hook. And while
/// Kokkos has not been pointed here, a call is for the tool that the program has linked or loaded.
template <auto kHook>
[[gnu::always_inline]] inline bool handled_by_other_tool(auto... arguments) {
  if (running_tool == nullptr && is_recording()) [[likely]] {
    return false;
  }
  const Tool* tool = addressed_tool();
  if (tool != nullptr) call_tool<kHook>(*tool, arguments...);
  return tool != nullptr;
}

struct InitArguments {
  /// This library's place in the list of tools; those after it are hosted.
  int position = 0;
  uint64_t interface_version = kInterfaceVersion;
  uint32_t device_count = 0;
  void* devices = nullptr;
};

/// Loads and initialises the tools. Only the first call does anything.
void start_tools(const InitArguments& arguments);
/// Only the first call after start_tools() does anything.
void finalize_tools();

bool tools_want_fences();
void set_kokkos_fence(void (*fence)(uint32_t device));
/// Gives each tool a copy of its own to permute. Kokkos 4 passes the arguments twice.
void pass_arguments(int argc, char** argv);
/// Tuning keeps one private pointer for each variable, so it goes to one tool: the first that
/// tunes.
const Tool* tuning_tool();

void push_tool_region(const char* label);
void pop_tool_region();

}  // namespace lagline::kokkos
