#include "probes/gloo/forwarding.h"

#include <dlfcn.h>

#include "format/hash.h"
#include "recorder/keep_errno.h"
#include "recorder/linkage.h"

namespace lagline::gloo {
namespace {

/// Its key is taken first, and its target follows.
struct KnownRoute {
  std::atomic<uint64_t> key;
  std::atomic<void*> target;
};

constexpr size_t kMostProbes = 16;
constinit KnownRoute known_routes[1024] = {};

/// In the loader's order: the global scope, and then the caller's own libraries.
void* search_definition(const char* symbol, uintptr_t caller) {
  const recorder::KeepErrno kept;
  if (void* global = dlsym(RTLD_NEXT, symbol)) return global;
  dlerror();
  // A module's own libraries were loaded just after it, unless they were there already.
  void* nearest = nullptr;
  bool is_past_caller = false, is_settled = false;
  recorder::for_each_other_module([&](const auto& /*module*/, const recorder::Linkage& linkage) {
    is_past_caller = is_past_caller || linkage.contains(reinterpret_cast<const void*>(caller));
    void* function = is_settled ? nullptr : linkage.function(symbol);
    if (function == nullptr) return;
    nearest = function;
    is_settled = is_past_caller;
  });
  return nearest;
}

}  // namespace

void* hidden_definition(const char* symbol, recorder::Caller caller) {
  const uint64_t key = format::mix(format::mix(0, caller.pc), reinterpret_cast<uintptr_t>(symbol));
  for (size_t i = 0; i < kMostProbes; ++i) {
    KnownRoute& route = known_routes[(key + i) % std::size(known_routes)];
    uint64_t known = route.key;
    if (known != key && (known != 0 || !route.key.compare_exchange_strong(known, key))) continue;
    if (route.target == nullptr) route.target = search_definition(symbol, caller.pc);
    return route.target;
  }
  return search_definition(symbol, caller.pc);
}

}  // namespace lagline::gloo
