// GCC's runtime has no tool interface, so its entry points are wrapped.
//
// A call must reach the very runtime that its module uses, and a return address cannot tell which
// that is: barriers are often tail calls. So only the functions that start a team are exported,
// whose body shows the module. The first such call binds all of that module's slots to wrappers
// that know their runtime.
#include <cstring>
#include <type_traits>

#include "probes/openmp/gomp_runtimes.h"
#include "probes/openmp/gomp_tasks.h"
#include "probes/openmp/ompt.h"
#include "recorder/calls.h"
#include "recorder/keep_errno.h"
#include "recorder/own_code.h"

#define LAGLINE_LIST(...) __VA_ARGS__

namespace lagline::openmp {
namespace {

/// Each has a set of wrappers. The modules of any further one are bound to it directly.
constexpr size_t kMostRuntimes = 4;
constinit Runtime runtimes[kMostRuntimes] = {};
constinit std::atomic<bool> runtime_is_ready[kMostRuntimes] = {};
constinit std::atomic<size_t> runtimes_claimed = 0;

/// One past a function's first byte stands for a return address within it.
uintptr_t code_of(Body body) { return reinterpret_cast<uintptr_t>(body) + 1; }

/// What the team gets in place of the region's data.
struct Launch {
  /// GOMP_parallel_reductions reads the first word of the data.
  void* reductions;
  Body body;
  void* data;
  const Region* region;
  const void* primary_thread;
};

void run_share(void* data) {
  const Launch& launch = *static_cast<const Launch*>(data);
  begin_share(launch.region, launch.primary_thread == &recorder::current_thread);
  launch.body(launch.data);
  end_share();
}

/// Runs something when a scope is left by returning, so that a void result needs no case.
template <class Action>
struct Afterwards {
  Action action;
  ~Afterwards() { action(); }
};
template <class Action>
Afterwards(Action) -> Afterwards<Action>;

/// Each function that starts a team takes the wished size first: 0 for the default.
bool will_be_alone(const Runtime& runtime, unsigned threads, auto... /*rest*/) {
  return threads == 1 ||
         (threads == 0 && runtime.default_threads != nullptr && runtime.default_threads() == 1);
}

template <class Result, class... Rest>
[[gnu::always_inline]] inline Result run_team(const Runtime& runtime, Entry entry, Caller caller,
                                              Body body, void* data, Rest... rest) {
  const auto start = reinterpret_cast<Result (*)(Body, void*, Rest...)>(runtime[entry]);
  if (runtime.has_tool_interface) {
    announce_region(caller, code_of(body));
    const Afterwards withdraw{[] { announce_region({}, 0); }};
    return start(body, data, rest...);
  }
  const Region* region = begin_fork(caller, code_of(body), will_be_alone(runtime, rest...));
  if (region == nullptr) return start(body, data, rest...);
  Launch launch{entry == Entry::GOMP_parallel_reductions ? *static_cast<void**>(data) : nullptr,
                body, data, region, &recorder::current_thread};
  const Afterwards join{[] { end_team(); }};
  return start(run_share, &launch, rest...);
}

template <size_t kRuntime, Entry kEntry, class Result, class... Rest>
Result start_team(Body body, void* data, Rest... rest) {
  return run_team<Result>(runtimes[kRuntime], kEntry, LAGLINE_CALLER(), body, data, rest...);
}

/// After a tail call the return address is ours, and the region's own code is the best there is.
[[gnu::noinline]] bool begin_wait_from(WaitFor what, const void* return_address) {
  return begin_wait(what, recorder::is_own_code(return_address)
                              ? region_code()
                              : reinterpret_cast<uintptr_t>(return_address));
}

template <size_t kRuntime, Entry kEntry, WaitFor kWhat, class Result, class... Rest>
Result wait_in_runtime(Rest... rest) {
  const Afterwards end{[began = begin_wait_from(kWhat, __builtin_return_address(0))] {
    if (began) end_wait();
  }};
  return reinterpret_cast<Result (*)(Rest...)>(runtimes[kRuntime][kEntry])(rest...);
}

template <size_t kRuntime, Entry kEntry, class... Rest>
void create_task(Body body, void* data, Rest... rest) {
  using Create = void (*)(Body, void*, Rest...);
  reinterpret_cast<Create>(runtimes[kRuntime][kEntry])(watched_task(body), data, rest...);
}

template <class Function>
void* as_address(std::type_identity_t<Function>* function) {
  return reinterpret_cast<void*>(function);
}

template <size_t kRuntime>
std::array<void*, kEntries> wrappers() {
  return {
#define START(result, name, parameters, arguments) \
  as_address<result(Body, void*, LAGLINE_LIST parameters)>(start_team<kRuntime, Entry::name>),
#define WAIT(result, name, what, parameters) \
  as_address<result parameters>(wait_in_runtime<kRuntime, Entry::name, WaitFor::what>),
#define TASK(name, parameters) \
  as_address<void(Body, void*, LAGLINE_LIST parameters)>(create_task<kRuntime, Entry::name>),
#include "probes/openmp/gomp_functions.def"
  };
}

/// Takes no lock: two threads that meet a new runtime together may each claim a set for it.
std::array<void*, kEntries> wrappers_for(const Runtime& runtime) {
  constexpr std::array<void*, kEntries> (*kSets[kMostRuntimes])() = {wrappers<0>, wrappers<1>,
                                                                     wrappers<2>, wrappers<3>};
  if (!recorder::enabled("openmp")) return runtime.functions;
  for (size_t index = 0; index < kMostRuntimes; ++index) {
    if (runtime_is_ready[index] && runtimes[index] == runtime) return kSets[index]();
  }
  const size_t index = runtimes_claimed++;
  if (index >= kMostRuntimes) {
    recorder::set_source("openmp", true, "only the first four OpenMP runtimes are recorded");
    return runtime.functions;
  }
  runtimes[index] = runtime;
  runtime_is_ready[index] = true;
  return kSets[index]();
}

/// A slot that leads to somebody else, such as another tool, stays as it is. Returns whether any
/// was changed.
bool bind_module(const recorder::LoadedModule& module, const Runtime& runtime) {
  const std::array<void*, kEntries> targets = wrappers_for(runtime);
  const recorder::Linkage linkage(module);
  bool changed = false;
  linkage.for_each_import([&](const recorder::Import& import) {
    if (std::strncmp(import.name, "GOMP_", 5) != 0) return;
    for (size_t i = 0; i < kEntries; ++i) {
      void* real = runtime.functions[i];
      if (real == nullptr || std::strcmp(import.name, kEntryNames[i]) != 0) continue;
      const void* bound = *import.slot;
      // Until its first call, a slot leads back into its own module.
      const bool ours_to_bind =
          starts_team(static_cast<Entry>(i))
              ? recorder::is_own_code(bound)
              : !runtime.has_tool_interface && (bound == real || linkage.contains(bound));
      if (ours_to_bind && bound != targets[i]) changed |= linkage.rebind(import.slot, targets[i]);
    }
  });
  return changed;
}

/// Calls keep coming to the exports where another tool stands between the module and us.
constinit std::atomic<Body> unbound_bodies[64] = {};

[[gnu::noinline]] Runtime meet_module(Body body, Caller caller) {
  const auto address = reinterpret_cast<uintptr_t>(body);
  std::atomic<Body>& last = unbound_bodies[address / 16 % std::size(unbound_bodies)];
  if (last.load(std::memory_order_relaxed) == body && first_runtime()) return first_runtime();

  const recorder::KeepErrno keep;
  recorder::LoadedModule module = recorder::find_module(address);
  if (!module) module = recorder::find_module(caller.pc);
  const Runtime runtime = runtime_of(module);
  if (runtime && !bind_module(module, runtime)) last.store(body, std::memory_order_relaxed);
  return runtime;
}

template <class Result, class... Rest>
[[gnu::always_inline]] inline Result start_first_team(Entry entry, Caller caller, Body body,
                                                      void* data, Rest... rest) {
  const Runtime runtime = meet_module(body, caller);
  // The program looked the name up and found only ours. A team may have just one thread.
  if (runtime[entry] == nullptr) return body(data), Result(1);
  if (recorder::enabled("openmp")) {
    return run_team<Result>(runtime, entry, caller, body, data, rest...);
  }
  return reinterpret_cast<Result (*)(Body, void*, Rest...)>(runtime[entry])(body, data, rest...);
}

}  // namespace

#define START(result, name, parameters, arguments)                             \
  LAGLINE_EXPORT result name(Body body, void* data, LAGLINE_LIST parameters) { \
    return start_first_team<result>(Entry::name, LAGLINE_CALLER(), body, data, \
                                    LAGLINE_LIST arguments);                   \
  }
#define WAIT(...)
#define TASK(...)
#include "probes/openmp/gomp_functions.def"

}  // namespace lagline::openmp
