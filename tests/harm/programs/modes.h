// A test program is a set of modes, of which its first argument picks one. Include this first.
#pragma once

#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <lagline/regions.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

struct mode {
  const char* name;
  void (*run)(void);
};

// The words after the mode.
static char** arguments;

static inline int same(const char* one, const char* other) { return strcmp(one, other) == 0; }

static inline void require(int condition, const char* what) {
  if (condition) return;
  fprintf(stderr, "failed: %s (%s)\n", what, strerror(errno));
  exit(99);
}

static inline void mark(const char* label, long times) {
  for (long i = 0; i < times; ++i) {
    lagline_region_begin(label);
    lagline_region_end();
  }
}

static inline int create(const char* name) {
  const int file = open(name, O_RDWR | O_CREAT | O_TRUNC, 0600);
  require(file >= 0, "a file is made");
  return file;
}

static inline void write_singly(int file, long bytes) {
  for (long i = 0; i < bytes; ++i) require(write(file, "x", 1) == 1, "a byte is written");
}

// By CPU time, so that a busy machine gives as many samples. Inlined, so that they are the
// caller's.
static inline __attribute__((always_inline)) void compute(double seconds) {
  const clock_t end = clock() + (clock_t)(seconds * CLOCKS_PER_SEC);
  while (clock() < end) {
    for (volatile int i = 0; i < 1000000; ++i) continue;
  }
}

// Gives whatever Lagline does in the background the time to happen.
static inline void linger(void) { usleep(250000); }

static inline void wait_for_success(pid_t child) {
  int status = -1;
  require(waitpid(child, &status, 0) == child && status == 0, "the child succeeds");
}

// Lets the test look at the process, until it closes the standard input.
static inline void hold(void) {
  char byte = 0;
  require(write(STDOUT_FILENO, "holding\n", 8) == 8, "the test listens");
  while (read(STDIN_FILENO, &byte, 1) > 0) continue;
}

static inline int run_mode(char** words, const struct mode* modes, size_t count) {
  for (size_t i = 0; i < count && words[1] != NULL; ++i) {
    if (!same(words[1], modes[i].name)) continue;
    arguments = words + 2;
    modes[i].run();
    printf("%s done\n", words[1]);
    return 0;
  }
  fputs("the first argument names a mode\n", stderr);
  return 2;
}
