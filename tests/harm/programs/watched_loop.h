// A loop to be watched with strace.
#pragma once

#include <sys/syscall.h>

#include "modes.h"

// Repeats a step to warm up, and then for 0.6 s between two calls of getsid, which nothing else
// makes. Prints how many steps there were.
static inline void repeat_between_marks(void (*step)(void)) {
  static const double kSeconds[] = {0.3, 0.6};
  long steps = 0;
  for (volatile size_t segment = 0; segment < LENGTH(kSeconds); ++segment) {
    struct timespec start, now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &start);
    do {
      for (int i = 0; i < 1000; ++i, ++steps) step();
      clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    } while (now.tv_sec - start.tv_sec + 1e-9 * (now.tv_nsec - start.tv_nsec) < kSeconds[segment]);
    syscall(SYS_getsid, 0);
  }
  printf("%ld\n", steps);
}
