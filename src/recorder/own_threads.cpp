
#include <link.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <span>

#include "recorder/signals_blocked.h"
#include "recorder/thread_details.h"

namespace lagline::recorder {
namespace {


void* run_own_thread(void* body) {
  ignore_this_thread();
  prctl(PR_SET_NAME, "lagline", 0L, 0L, 0L);
  reinterpret_cast<void (*)()>(body)();
  return nullptr;
}

/// glibc takes a thread's static TLS out of its stack, and the default size leaves next to nothing
/// once the program has megabytes of it.
size_t stack_bytes() {
  constexpr size_t kOwnUseBytes = 2 << 20;
  // Static TLS is fixed at the start, and a forked child may not take the loader's lock.
  static constinit std::atomic<size_t> known = 0;
  if (known != 0) return known;
  size_t bytes = kOwnUseBytes;
  const auto add_tls = [](dl_phdr_info* module, size_t, void* sum) {
    for (const auto& segment : std::span(module->dlpi_phdr, module->dlpi_phnum)) {
      if (segment.p_type == PT_TLS) *static_cast<size_t*>(sum) += segment.p_memsz + segment.p_align;
    }
    return 0;
  };
  dl_iterate_phdr(add_tls, &bytes);
  return known = bytes;
}

}  // namespace

bool start_own_thread(void (*body)()) {
  // The new thread inherits the mask, so that no signal meant for the program goes to it.
  const SignalsBlocked blocked;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, stack_bytes());
  pthread_t thread{};
  const bool started =
      pthread_create(&thread, &attributes, run_own_thread, reinterpret_cast<void*>(body)) == 0;
  pthread_attr_destroy(&attributes);
  if (started) pthread_detach(thread);
  return started;
}

}  // namespace lagline::recorder
