// A user's own profiler plugin, of the version that VERSION names. It says what it has heard.
#include <stdint.h>
#include <stdio.h>

enum { kCollectives = 2 };
static int own_context, events;

#if VERSION == 3
static int init(void** context, int* mask) {
#else
static int init(void** context, uint64_t hash, int* mask) {
  (void)hash;
#endif
  *context = &own_context;
  *mask = kCollectives;
  return 0;
}

static int start(void* context, void** event, const uint8_t* description) {
  events += context == &own_context && *description == kCollectives;
  *event = NULL;
  return 0;
}

static int ignore(void) { return 0; }

static int finalize(void) {
  printf("the plugin heard of %d collectives\n", events);
  fflush(stdout);
  return 0;
}

#define JOINED(first, second) first##second
#define PLUGIN(version) JOINED(ncclProfiler_v, version)
const struct {
  const char* name;
  void* functions[5];
} PLUGIN(VERSION) = {"own", {init, start, ignore, ignore, finalize}};
