// Link with -z now: lazy binding alone would overflow such a stack.
#pragma once

#include <sys/mman.h>
#include <ucontext.h>

#include "modes.h"

// Runs `body` on 5 KB of stack, directly above a page that cannot be touched.
static inline void on_small_stack(void (*body)(void)) {
  enum { kStackBytes = 5 << 10 };
  const size_t page = sysconf(_SC_PAGESIZE);
  char* guard =
      mmap(NULL, page + kStackBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  require(guard != MAP_FAILED && mprotect(guard, page, PROT_NONE) == 0, "a stack is made");
  static ucontext_t caller, coroutine;
  getcontext(&coroutine);
  coroutine.uc_stack = (stack_t){.ss_sp = guard + page, .ss_size = kStackBytes};
  coroutine.uc_link = &caller;
  makecontext(&coroutine, body, 0);
  swapcontext(&caller, &coroutine);
  munmap(guard, page + kStackBytes);
}
