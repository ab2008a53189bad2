// What the C programs share.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// The catalogue names such a function as a place, so it must keep a frame of its own.
#define PLACE __attribute__((noinline))

// The first argument chooses between the mistake and its fix.
static inline bool asks_for_fix(int argc, char** argv) {
  if (argc > 1 && strcmp(argv[1], "fixed") == 0) return true;
  if (argc > 1 && strcmp(argv[1], "slow") == 0) return false;
  fprintf(stderr, "%s: the first argument must be slow or fixed\n", argv[0]);
  exit(2);
}

// From 0 up to 1, and the same in every run.
static inline double next_uniform(uint64_t* state) {
  *state = *state * 6364136223846793005U + 1442695040888963407U;
  return (double)(*state >> 11) * 0x1p-53;
}
