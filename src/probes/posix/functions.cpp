#include "probes/posix/functions.h"

#include <dlfcn.h>

#include "recorder/keep_errno.h"

namespace lagline::posix {
namespace {

Word not_implemented() {
  errno = ENOSYS;
  return -1;
}

/// Since glibc 2.33, __xstat and its like have no default version, and old programs still call
/// them.
void* find_old_version(const char* symbol) {
  void* found = nullptr;
  for (const char* version : {"GLIBC_2.2.5", "GLIBC_2.4", "GLIBC_2.17"}) {
    if (found == nullptr) found = dlvsym(RTLD_NEXT, symbol, version);
  }
  // A failed look-up must not show in the program's own dlerror().
  dlerror();
  return found;
}

/// dlsym is not safe after vfork or in a signal handler.
[[gnu::constructor(101)]] void find_all_next() {
  for (size_t id = 0; id < kFunctions; ++id) next(static_cast<Id>(id));
}

}  // namespace

constinit const Function kFunctionTable[kFunctions] = {
#define LAGLINE_IO_NAME(text) \
  { format::Domain::io, format::Role::io, text }
#define IO_FUNCTION(symbol, name, shape, at) {#symbol, LAGLINE_IO_NAME(#name), at},
#define STDIO_FUNCTION(symbol, name, kind, at, bytes) \
  {#symbol, LAGLINE_IO_NAME(#name), at, IoKind::kind},
#define STDIO_SPECIAL(symbol, name, kind) {#symbol, LAGLINE_IO_NAME(#name), 0, IoKind::kind},
#include "probes/posix/functions.def"
#undef LAGLINE_IO_NAME
};

constinit std::atomic<void*> next_functions[kFunctions] = {};

void* find_next(Id id) {
  const recorder::KeepErrno keep;
  const char* symbol = function_of(id).symbol;
  void* found = dlsym(RTLD_NEXT, symbol);
  if (found == nullptr) found = find_old_version(symbol);
  if (found == nullptr) found = reinterpret_cast<void*>(not_implemented);
  next_functions[static_cast<size_t>(id)] = found;
  return found;
}

}  // namespace lagline::posix
