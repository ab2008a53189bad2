#include "probes/kokkos/host.h"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "format/system_files.h"
#include "probes/kokkos/environment.h"
#include "recorder/keep_errno.h"
#include "recorder/lock.h"
#include "recorder/recorder.h"

namespace lagline::kokkos {

constinit Tool tool_table[kMaxTools] = {};
constinit std::atomic<uint32_t> tool_count = 0;
__thread const Tool* running_tool __attribute__((tls_model("initial-exec"))) = nullptr;

namespace {

constinit std::atomic<void (*)(uint32_t)> kokkos_fence = nullptr;
constinit std::atomic<int64_t> open_tool_regions = 0;
pid_t hosting_pid = 0;

void fence_for_tool(uint32_t device) {
  if (const auto fence = kokkos_fence.load()) fence(device);
}

void complain(const char* path, const char* cause) {
  const format::Path line("the Kokkos tool %s was not loaded: %s", path, cause);
  recorder::note(line.view());
  dprintf(STDERR_FILENO, "lagline: %s\n", line.c_str());
}

Hooks hooks_in(void* library) {
  Hooks hooks{};
#define LAGLINE_KOKKOS_LOOK_UP(name, ...) \
  hooks.name = reinterpret_cast<decltype(hooks.name)>(dlsym(library, "kokkosp_" #name));
  LAGLINE_KOKKOS_HOOKS(LAGLINE_KOKKOS_LOOK_UP)
#undef LAGLINE_KOKKOS_LOOK_UP
  // The program must not find our failed look-ups in dlerror().
  dlerror();
  return hooks;
}

/// In the order in which Kokkos does it. A tool that says nothing gets fences.
void initialise(Tool& tool, const InitArguments& init, int position) {
  call_tool<&Hooks::init_library>(tool, position, init.interface_version, init.device_count,
                                  init.devices);
  ToolSettings settings{.requires_global_fencing = true};
  call_tool<&Hooks::request_tool_settings>(tool, 1U, &settings);
  call_tool<&Hooks::provide_tool_programming_interface>(tool, 1U, ToolActions{fence_for_tool});
  // Kokkos fences only before hooks that the tool has, and only before these.
  const Hooks& has = tool.hooks;
  const bool has_fenced_hook = has.begin_parallel_for || has.end_parallel_for ||
                               has.begin_parallel_reduce || has.end_parallel_reduce ||
                               has.begin_parallel_scan || has.end_parallel_scan ||
                               has.push_profile_region || has.pop_profile_region;
  tool.wants_fences = settings.requires_global_fencing && has_fenced_hook;
}

/// Returns whether `path` is now tool number `index`. Tools are loaded locally, since many define
/// the same global names.
bool load_tool(const char* path, uint32_t index) {
  void* library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    complain(path, dlerror());
    return false;
  }
  const bool is_lagline = dlsym(library, "lagline_check_recorder") != nullptr;
  dlerror();
  const auto is_same = [&](const Tool& tool) { return tool.library == library; };
  if (is_lagline || std::any_of(tool_table, tool_table + index, is_same)) return false;
  if (index == kMaxTools) {
    complain(path, "at most 16 tools can be hosted");
    return false;
  }
  tool_table[index] = {.hooks = hooks_in(library), .library = library, .index = index};
  return true;
}

bool is_loaded(const char* path) {
  const bool loaded = dlopen(path, RTLD_LAZY | RTLD_NOLOAD) != nullptr;
  dlerror();
  return loaded;
}

/// A tool that was built with MPI makes collective calls in its finalize.
bool needs_finalized_mpi(const Tool& tool) {
  const auto ask = reinterpret_cast<int (*)(int*)>(dlsym(tool.library, "PMPI_Finalized"));
  int finalized = 0;
  return ask != nullptr && ask(&finalized) == 0 && finalized != 0;
}

/// For a program that never finalises Kokkos. After a failure the tools are left alone, as Kokkos
/// leaves them: their finalize could wait for ranks that are still at work.
void finalize_tools_at_exit(int status, void* /*unused*/) {
  if (status != 0 || getpid() != hosting_pid || running_tool != nullptr) return;
  if (std::any_of(tools().begin(), tools().end(), needs_finalized_mpi)) return;
  // Some tools abort if a region is still open.
  while (open_tool_regions > 0) pop_tool_region();
  finalize_tools();
}

/// The next library that has hooks of the same names, as they were when the first was called.
const Tool* shadowed_tool() {
  static constinit recorder::Lock lock;
  static constinit std::atomic<bool> is_known = false;
  static constinit Tool tool = {};
  static constinit bool exists = false;
  if (!is_known) {
    const recorder::KeepErrno keep;
    const Hooks hooks = hooks_in(RTLD_NEXT);
    const Hooks none{};
    const recorder::Guard guard{lock};
    if (!guard) return nullptr;
    if (!is_known) {
      tool.hooks = hooks;
      exists = std::memcmp(&hooks, &none, sizeof hooks) != 0;
      is_known = true;
    }
  }
  return exists ? &tool : nullptr;
}

}  // namespace

const Tool* addressed_tool() {
  if (running_tool != nullptr) return running_tool;
  return kokkos_has_started() || kokkos_was_pointed_here() ? nullptr : shadowed_tool();
}

void start_tools(const InitArguments& arguments) {
  static constinit std::atomic<bool> started = false;
  static ToolList list;
  if (started.exchange(true)) return;
  const recorder::KeepErrno keep;
  list_tools(list);
  constexpr size_t kMostEntries = 4 * kMaxTools;
  format::List<const char*, kMostEntries> paths;
  char* rest = nullptr;
  for (char* path = strtok_r(list.text, ";", &rest); path != nullptr && !paths.full();
       path = strtok_r(nullptr, ";", &rest)) {
    paths.push_back(path);
  }

  uint32_t count = 0;
  for (size_t i = arguments.position + 1; i < paths.size(); ++i) {
    if (!load_tool(paths[i], count)) continue;
    // A filter or a sampler loads the next tool of the list in its init, and serves it itself.
    bool was_loaded[kMostEntries] = {};
    for (size_t next = i + 1; next < paths.size(); ++next)
      was_loaded[next] = is_loaded(paths[next]);
    initialise(tool_table[count++], arguments, static_cast<int>(i));
    while (i + 1 < paths.size() && !was_loaded[i + 1] && is_loaded(paths[i + 1])) ++i;
  }
  if (count == 0) return;
  hosting_pid = getpid();
  // Registered after the tools' own destructors, so that it runs before them.
  on_exit(finalize_tools_at_exit, nullptr);
  tool_count = count;
}

void finalize_tools() {
  for (const Tool& tool : std::span(tool_table, tool_count.exchange(0))) {
    call_tool<&Hooks::finalize_library>(tool);
  }
}

bool tools_want_fences() {
  return std::any_of(tools().begin(), tools().end(),
                     [](const Tool& tool) { return tool.wants_fences; });
}

void set_kokkos_fence(void (*fence)(uint32_t)) { kokkos_fence = fence; }

void pass_arguments(int argc, char** argv) {
  if (argc <= 0 || tools().empty()) return;
  size_t bytes = (argc + 1) * sizeof(char*);
  for (const char* word : std::span(argv, argc)) bytes += std::strlen(word) + 1;
  const int first_option = optind;
  for (const Tool& tool : tools()) {
    // Never released: tools keep pointers into their arguments.
    auto** words = static_cast<char**>(tool.hooks.parse_args ? recorder::reserve(bytes) : nullptr);
    if (words == nullptr) continue;
    char* text = reinterpret_cast<char*>(words + argc + 1);
    for (int i = 0; i < argc; ++i) {
      words[i] = text;
      text = stpcpy(text, argv[i]) + 1;
    }
    call_tool<&Hooks::parse_args>(tool, argc, words);
    // The next tool, and the program, may use getopt too.
    optind = first_option;
  }
}

const Tool* tuning_tool() {
  for (const Tool& tool : tools()) {
    const Hooks& has = tool.hooks;
    if (has.request_values || has.declare_input_type || has.declare_output_type ||
        has.begin_context || has.end_context || has.declare_optimization_goal) {
      return &tool;
    }
  }
  return nullptr;
}

void push_tool_region(const char* label) {
  if (tools().empty()) return;
  ++open_tool_regions;
  call_tools<&Hooks::push_profile_region>(label);
}

void pop_tool_region() {
  if (tools().empty()) return;
  --open_tool_regions;
  call_tools<&Hooks::pop_profile_region>();
}

}  // namespace lagline::kokkos
