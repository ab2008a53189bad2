/* A Kokkos tool that checks the ids that it gets back, and prints its counts when it is finalised.
 *   full    has most hooks, tunes, and leaves Kokkos's fencing on.
 *   brief   has a few, and wants no fences.
 *   filter  loads the next tool of the list itself, and passes parallel_for on to it. */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* All variants export these names, as real tools share theirs. */
char seen[256][160];
long seen_counts[256];
uint64_t open_ids[64];
int open_count;
uint64_t last_id;

static void count(const char* what, const char* label) {
  char line[sizeof seen[0]];
  snprintf(line, sizeof line, "%s %s", what, label);
  int i = 0;
  while (i < 255 && seen_counts[i] > 0 && strcmp(seen[i], line) != 0) ++i;
  strcpy(seen[i], line);
  ++seen_counts[i];
}

static void begin(const char* what, const char* label, uint64_t* id) {
  count(what, label);
  *id = open_ids[open_count++ % 64] = ++last_id * 1000 + TOOL_NAME[1];
}

static void end(uint64_t id) {
  count("end", open_count > 0 && open_ids[--open_count % 64] == id ? "matched" : "MISMATCHED");
}

#ifdef TOOL_IS_filter
static void* next_tool;
static void (*next_begin)(const char*, uint32_t, uint64_t*);
static void (*next_end)(uint64_t);

static void start_next_tool(int position, uint64_t version) {
  char* path = strtok(strdup(getenv("KOKKOS_TOOLS_LIBS")), ";");
  for (int i = 0; i <= position; ++i) path = strtok(NULL, ";");
  next_tool = dlopen(path, RTLD_NOW);
  void (*init)(int, uint64_t, uint32_t, void*);
  *(void**)&init = dlsym(next_tool, "kokkosp_init_library");
  *(void**)&next_begin = dlsym(next_tool, "kokkosp_begin_parallel_for");
  *(void**)&next_end = dlsym(next_tool, "kokkosp_end_parallel_for");
  init(position + 1, version, 0, NULL);
}
#endif

void kokkosp_init_library(int position, uint64_t version, uint32_t devices, void* infos) {
  (void)position, (void)devices, (void)infos;
  count("init", version >= 20210225 ? "versioned" : "UNVERSIONED");
#ifdef TOOL_IS_filter
  start_next_tool(position, version);
#endif
}

void kokkosp_finalize_library(void) {
  count("finalize", "called");
  for (int i = 0; i < 256 && seen_counts[i] > 0; ++i) {
    printf("%s: %s = %ld\n", TOOL_NAME, seen[i], seen_counts[i]);
    fflush(stdout);
  }
#ifdef TOOL_IS_filter
  void (*finalize)(void);
  *(void**)&finalize = dlsym(next_tool, "kokkosp_finalize_library");
  finalize();
#endif
}

void kokkosp_begin_parallel_for(const char* label, uint32_t device, uint64_t* id) {
  (void)device;
  begin("for", label, id);
#ifdef TOOL_IS_filter
  uint64_t next_id = 0;
  next_begin(label, device, &next_id);
  next_end(next_id);
#endif
}

void kokkosp_end_parallel_for(uint64_t id) { end(id); }

#ifndef TOOL_IS_filter
static uint32_t sections;

void kokkosp_parse_args(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) {
    count("argument", argv[i]);
    argv[i][0] = '?';
  }
}

void kokkosp_begin_fence(const char* label, uint32_t device, uint64_t* id) {
  (void)device;
  begin("fence", label, id);
}

void kokkosp_end_fence(uint64_t id) { end(id); }
void kokkosp_push_profile_region(const char* label) { count("push", label); }
void kokkosp_pop_profile_region(void) { count("pop", "called"); }

void kokkosp_create_profile_section(const char* label, uint32_t* id) {
  count("section", label);
  *id = ++sections * 1000 + TOOL_NAME[1];
}

void kokkosp_start_profile_section(uint32_t id) {
  char number[16];
  snprintf(number, sizeof number, "%u", id);
  count("start", number);
}
#endif

#ifdef TOOL_IS_brief
void kokkosp_request_tool_settings(uint32_t size, bool* requires_global_fencing) {
  if (size > 0) *requires_global_fencing = false;
}
#endif

#ifdef TOOL_IS_full
struct space {
  char name[64];
};

/* These call the tool's own exported hooks, which a preloaded library of the same names takes. */
void kokkosp_begin_parallel_reduce(const char* label, uint32_t device, uint64_t* id) {
  kokkosp_begin_parallel_for(label, device, id);
}

void kokkosp_end_parallel_reduce(uint64_t id) { kokkosp_end_parallel_for(id); }

void kokkosp_begin_parallel_scan(const char* label, uint32_t device, uint64_t* id) {
  (void)device;
  begin("scan", label, id);
}

void kokkosp_end_parallel_scan(uint64_t id) { end(id); }
void kokkosp_profile_event(const char* label) { count("event", label); }
void kokkosp_print_help(char* program) { printf("help of full for %s\n", program); }

void kokkosp_declare_metadata(const char* key, const char* value) {
  if (strcmp(key, "mesh") == 0) count("metadata", value);
}

void kokkosp_allocate_data(struct space in, const char* label, const void* at, uint64_t bytes) {
  if (at != NULL && bytes > 0) count(in.name, label);
}

void kokkosp_begin_deep_copy(struct space to, const char* to_label, const void* to_address,
                             struct space from, const char* from_label, const void* from_address,
                             uint64_t bytes) {
  char copy[100];
  snprintf(copy, sizeof copy, "%.9s %.20s to %.9s %.20s %lu", from.name, from_label, to.name,
           to_label, (unsigned long)bytes);
  if (to_address != from_address) count("copy", copy);
}

struct value {
  size_t type;
  int64_t number;
  char rest_of_union[56];
  void* info;
};
struct goal {
  size_t type;
  int maximise;
};
static size_t tile_type;

void kokkosp_declare_input_type(const char* name, size_t type, void* info) {
  if (type > 0 && info != NULL) count("input", name);
}

void kokkosp_declare_output_type(const char* name, size_t type, void* info) {
  tile_type = type;
  if (info != NULL) count("output", name);
}

void kokkosp_begin_context(size_t context) { count("context", context > 0 ? "begun" : "ZERO"); }

void kokkosp_declare_optimization_goal(size_t context, struct goal goal) {
  count("goal", context > 0 && goal.type == tile_type && goal.maximise ? "matched" : "MISMATCHED");
}

void kokkosp_request_values(size_t context, size_t inputs, const struct value* in, size_t outputs,
                            struct value* out) {
  if (context > 0 && inputs == 1 && outputs == 1) out->number = 2 * in->number;
}

void kokkosp_end_context(size_t context, struct value result) {
  count("context", context > 0 && result.type == tile_type ? "ended" : "MISMATCHED");
}
#endif
