#include "probes/openmp/gomp_runtimes.h"

#include <dlfcn.h>

#include "recorder/keep_errno.h"

namespace lagline::openmp {
namespace {

using recorder::Linkage;
using recorder::LoadedModule;

constexpr const char* kMarkOfRuntime = "GOMP_parallel";
constexpr const char* kMarkOfLlvm = "__kmpc_fork_call";
constexpr const char* kDefaultThreads = "omp_get_max_threads";

constinit Runtime the_first_runtime = {};
constinit std::atomic<bool> first_runtime_is_known = false;

/// A failed look-up must not show in the program's own dlerror().
void* look_up(void* scope, const char* name) {
  void* found = dlsym(scope, name);
  if (found == nullptr) dlerror();
  return found;
}

LoadedModule module_with(const void* address) {
  return recorder::find_module(reinterpret_cast<uintptr_t>(address));
}

/// By the loader's own search, so that another tool that wraps these functions stays in line.
Runtime global_runtime() {
  Runtime runtime{};
  const void* mark = look_up(RTLD_NEXT, kMarkOfRuntime);
  if (mark == nullptr) return runtime;
  for (size_t i = 0; i < kEntries; ++i) {
    void* next = look_up(RTLD_NEXT, kEntryNames[i]);
    // What is defined ahead of us is not ours to pass over.
    if (starts_team(static_cast<Entry>(i)) || look_up(RTLD_DEFAULT, kEntryNames[i]) == next) {
      runtime.functions[i] = next;
    }
  }
  const Linkage linkage(module_with(mark));
  runtime.default_threads = reinterpret_cast<int (*)()>(linkage.function(kDefaultThreads));
  runtime.has_tool_interface = linkage.function(kMarkOfLlvm) != nullptr;
  return runtime;
}

Runtime runtime_in(const LoadedModule& library) {
  const Linkage linkage(library);
  Runtime runtime{.default_threads = reinterpret_cast<int (*)()>(linkage.function(kDefaultThreads)),
                  .has_tool_interface = linkage.function(kMarkOfLlvm) != nullptr};
  for (size_t i = 0; i < kEntries; ++i) runtime.functions[i] = linkage.function(kEntryNames[i]);
  return runtime;
}

using Libraries = format::List<LoadedModule, 16>;

/// The library to which the loader has bound the module's other calls, such as omp_get_thread_num.
/// It may have done so before a later one became global.
LoadedModule already_bound(const LoadedModule& module, const Libraries& libraries) {
  LoadedModule found;
  Linkage(module).for_each_import([&](const recorder::Import& import) {
    const std::string_view name = import.name;
    if (found || !(name.starts_with("omp_") || name.starts_with("GOMP_"))) return;
    for (const LoadedModule& library : libraries) {
      if (Linkage(library).function(import.name) == *import.slot) found = library;
    }
  });
  return found;
}

/// Where the loader would look now: in the global scope, then in the libraries that it needs.
LoadedModule bound_next(const LoadedModule& module) {
  void* mark = look_up(RTLD_NEXT, kMarkOfRuntime);
  if (mark == nullptr && module && module.path[0] != '\0') {
    if (void* handle = dlopen(module.path, RTLD_LAZY | RTLD_NOLOAD)) {
      mark = look_up(handle, kMarkOfRuntime);
      dlclose(handle);
    }
  }
  return mark != nullptr ? module_with(mark) : LoadedModule{};
}

[[gnu::constructor(101)]] void find_first_runtime() { first_runtime(); }

}  // namespace

const Runtime& first_runtime() {
  // Another library's constructor may come before ours. Its first region comes before any team.
  if (!first_runtime_is_known.load(std::memory_order_acquire)) {
    const recorder::KeepErrno keep;
    the_first_runtime = global_runtime();
    first_runtime_is_known.store(true, std::memory_order_release);
  }
  return the_first_runtime;
}

Runtime runtime_of(const LoadedModule& module) {
  if (first_runtime()) return first_runtime();
  Libraries libraries;
  // A module that names no runtime borrows one that was loaded with it, and so just after it.
  LoadedModule nearest;
  bool past_module = false, settled = false;
  recorder::for_each_other_module([&](const LoadedModule& other, const Linkage& linkage) {
    past_module = past_module || other.segments.data() == module.segments.data();
    if (linkage.function(kMarkOfRuntime) == nullptr) return;
    if (!libraries.full()) libraries.push_back(other);
    if (!settled) nearest = other;
    settled = past_module;
  });
  LoadedModule library;
  if (libraries.size() > 1) {
    library = already_bound(module, libraries);
    if (!library) library = bound_next(module);
  }
  return runtime_in(library ? library : nearest);
}

}  // namespace lagline::openmp
