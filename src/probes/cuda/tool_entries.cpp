#include "probes/cuda/tool_entries.h"

#include "probes/cuda/api_calls.h"
#include "probes/cuda/handover.h"
#include "recorder/linkage.h"

/// A sanitizer's runtime calls dlsym before it is ready itself.
#define UNSANITIZED __attribute__((no_sanitize("address", "thread", "undefined")))

namespace lagline::cuda {
namespace {

using Dlsym = void* (*)(void*, const char*);
using recorder::Linkage;
using recorder::LoadedModule;

enum EntryId : uint8_t {
#define TOOL_CALL(function, effect) function##_id,
#include "probes/cuda/tool_calls.def"
#undef TOOL_CALL
  kEntryCount
};

struct ToolEntry {
  const char* name;
  ToolEffect effect;
  /// Leads to the serving copy.
  ToolFunction served;
};

template <EntryId kId>
Status call_serving_copy(uintptr_t first, uintptr_t second, uintptr_t third, uintptr_t fourth);

constexpr ToolEntry kToolEntries[] = {
#define TOOL_CALL(function, effect) \
  {#function, ToolEffect::effect, call_serving_copy<function##_id>},
#include "probes/cuda/tool_calls.def"
#undef TOOL_CALL
};

/// Where a linked call from one place went last time. A tool may read the clock very often.
struct LinkedRoute {
  EntryId id;
  const void* caller;
  ToolFunction target;
};

std::atomic<void*> serving_library;
std::atomic<ToolFunction> serving_functions[kEntryCount];
Dlsym hidden_dlsym;
__thread LinkedRoute last_route;

/// The dlsym that ours hides.
UNSANITIZED Dlsym next_dlsym() {
  Dlsym next = __atomic_load_n(&hidden_dlsym, __ATOMIC_RELAXED);
  if (next != nullptr) return next;
#if defined(__x86_64__)
  const auto in_libc = reinterpret_cast<Dlsym>(dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5"));
#else
  const auto in_libc = reinterpret_cast<Dlsym>(dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.17"));
#endif
  // Another preloaded library may wrap it too.
  next = reinterpret_cast<Dlsym>(in_libc(RTLD_NEXT, "dlsym"));
  __atomic_store_n(&hidden_dlsym, next, __ATOMIC_RELAXED);
  return next;
}

template <EntryId kId>
Status call_serving_copy(uintptr_t first, uintptr_t second, uintptr_t third, uintptr_t fourth) {
  return make_tool_call(
      {kToolEntries[kId].effect, serving_functions[kId], {first, second, third, fourth}});
}

/// Not with --no-cuda, nor under a tool such as nsys that has put itself in the probe's place.
bool probe_may_use_cupti() {
  return serving_library != nullptr || names_guest(std::getenv("CUDA_INJECTION64_PATH"));
}

/// Other modules define these names as stubs that load CUPTI, or wrap it, or have it built in.
bool is_cupti(const char* path) {
  const char* slash = std::strrchr(path, '/');
  return std::string_view(slash != nullptr ? slash + 1 : path).starts_with("libcupti");
}

const char* path_of(const void* address) {
  Dl_info place{};
  return dladdr(address, &place) != 0 && place.dli_fname != nullptr ? place.dli_fname : "";
}

/// Never closed, so that its functions stay.
void* keep_loaded(const void* function) {
  return dlopen(path_of(function), RTLD_LAZY | RTLD_NOLOAD);
}

void* function_in(void* library, const char* name) {
  void* function = next_dlsym()(library, name);
  // A failed look-up must not show in the program's own dlerror().
  if (function == nullptr) dlerror();
  return function;
}

const ToolEntry* find_tool_entry(std::string_view name) {
  const ToolEntry* entry = std::ranges::find(kToolEntries, name, &ToolEntry::name);
  return entry != std::end(kToolEntries) ? entry : nullptr;
}

/// What a tool is to call instead of `function`, which is `name` in some copy of CUPTI.
void* serve(const char* name, void* function) {
  if (serving_library == nullptr) choose_serving_cupti(keep_loaded(function));
  void* serving = serving_library != nullptr ? function_in(serving_library, name) : nullptr;
  if (serving == nullptr) return function;
  const ToolEntry* entry = find_tool_entry(name);
  if (entry == nullptr) return serving;
  serving_functions[entry - kToolEntries] = reinterpret_cast<ToolFunction>(serving);
  return reinterpret_cast<void*>(entry->served);
}

struct Definitions {
  void* first;
  uint32_t count;
};

Definitions find_definitions(const char* name) {
  Definitions found{};
  recorder::for_each_other_module([&](const LoadedModule&, const Linkage& linkage) {
    void* function = linkage.function(name);
    if (function != nullptr && found.count++ == 0) found.first = function;
  });
  return found;
}

/// What the loader would have bound the call to, without ours.
void* linked_definition(const char* name, const void* caller) {
  const Definitions found = find_definitions(name);
  if (found.count <= 1 || !is_cupti(path_of(found.first))) return found.first;
  // Copies of CUPTI differ in their symbols' versions, so each caller gets the one that it needs.
  void* module = dlopen(path_of(caller), RTLD_LAZY | RTLD_NOLOAD);
  void* needed = module != nullptr ? function_in(module, name) : nullptr;
  if (module != nullptr) dlclose(module);
  return needed != nullptr && is_cupti(path_of(needed)) ? needed : found.first;
}

/// A tool that is linked to another copy would get errors from the functions that we do not export.
void rebind_to_serving_copy(const void* caller) {
  const LoadedModule tool_module = recorder::find_module(reinterpret_cast<uintptr_t>(caller));
  if (!tool_module) return;
  const Linkage linkage(tool_module);
  linkage.for_each_import([&](const recorder::Import& import) {
    const std::string_view name = import.name;
    if (!name.starts_with("cupti") || find_tool_entry(name) != nullptr) return;
    if (void* function = function_in(serving_library, import.name)) {
      linkage.rebind(import.slot, function, /*may_wait=*/true);
    }
  });
}

/// Null if no module defines the function.
ToolFunction route_linked_call(EntryId id, const void* caller) {
  if (last_route.id == id && last_route.caller == caller) return last_route.target;
  const KeepErrno kept;
  const char* name = kToolEntries[id].name;
  void* function = linked_definition(name, caller);
  if (function == nullptr || !is_cupti(path_of(function))) {
    return reinterpret_cast<ToolFunction>(function);
  }
  void* own_copy = keep_loaded(function);
  if (probe_may_use_cupti()) {
    function = serve(name, function);
    if (serving_library != nullptr && own_copy != serving_library) rebind_to_serving_copy(caller);
  }
  last_route = {id, caller, reinterpret_cast<ToolFunction>(function)};
  return last_route.target;
}

/// Either the answer, or the dlsym that is to give it.
struct Lookup {
  void* answer;
  Dlsym passed_to;
};

[[gnu::noinline]] Lookup look_up_in_cupti(void* library, const char* name) {
  const Lookup passed{nullptr, next_dlsym()};
  if (library == RTLD_NEXT || makes_own_calls()) return passed;
  void* function = function_in(library, name);
  if (function == nullptr) return passed;
  if (is_cupti(path_of(function))) {
    return probe_may_use_cupti() ? Lookup{serve(name, function), nullptr} : passed;
  }
  // Our export must not make a program believe that it has CUPTI.
  if (find_definitions(name).count == 0) return {next_dlsym()(RTLD_NEXT, name), nullptr};
  return passed;
}

/// A sanitizer calls dlsym before its own string functions work.
UNSANITIZED bool begins_with(const char* name, const char* prefix) {
  for (; *prefix != '\0' && *name == *prefix; ++name) ++prefix;
  return *prefix == '\0';
}

}  // namespace

extern "C" [[gnu::used]] UNSANITIZED Lookup lagline_route_dlsym(void* library, const char* name) {
  if (begins_with(name, "cupti")) return look_up_in_cupti(library, name);
  if (begins_with(name, "ncclProfiler_v") && library != RTLD_NEXT && library != RTLD_DEFAULT) {
    if (void* plugin = nccl_plugin_in(library, name, function_in)) return {plugin, nullptr};
  }
  return {nullptr, next_dlsym()};
}

void* serving_cupti() { return serving_library; }

void choose_serving_cupti(void* library) {
  void* none = nullptr;
  serving_library.compare_exchange_strong(none, library);
}

// The names and parameters are CUPTI's.
#define TOOL_CALL(function, effect)                                                            \
  LAGLINE_EXPORT Status function(uintptr_t first, uintptr_t second, uintptr_t third,           \
                                 uintptr_t fourth) {                                           \
    const ToolFunction target = route_linked_call(function##_id, __builtin_return_address(0)); \
    return target != nullptr ? target(first, second, third, fourth)                            \
                             : nvidia::kCuptiNotInitialized;                                   \
  }
#include "probes/cuda/nccl_plugin.h"
#include "probes/cuda/tool_calls.def"
#undef TOOL_CALL

}  // namespace lagline::cuda

// What dlsym finds depends on who calls it, so the call is passed on by a jump.
// clang-format off
asm(R"(
  .pushsection .text
  .p2align 4
  .globl dlsym
  .type dlsym, %function
dlsym:
  .cfi_startproc
)"
#if defined(__x86_64__)
R"(
    endbr64
    .irp register, rdi, rsi, rax
      push %\register
      .cfi_adjust_cfa_offset 8
    .endr
    call lagline_route_dlsym
    .irp register, rcx, rsi, rdi
      pop %\register
      .cfi_adjust_cfa_offset -8
    .endr
    test %rdx, %rdx
    jz 1f
    jmp *%rdx
)"
#else
R"(
    hint 34
    stp x29, x30, [sp, -32]!
    .cfi_def_cfa_offset 32
    .cfi_offset x29, -32
    .cfi_offset x30, -24
    mov x29, sp
    stp x0, x1, [sp, 16]
    bl lagline_route_dlsym
    mov x16, x1
    ldp x2, x1, [sp, 16]
    ldp x29, x30, [sp], 32
    .cfi_def_cfa_offset 0
    .cfi_restore x29
    .cfi_restore x30
    cbz x16, 1f
    mov x0, x2
    br x16
)"
#endif
R"(
1:  ret
  .cfi_endproc
  .size dlsym, . - dlsym
  .popsection
)");
// clang-format on
