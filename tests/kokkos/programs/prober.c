/* Has no Kokkos, but uses a tool's hooks if it finds them. Its argument says how. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define WEAK __attribute__((weak))
WEAK void kokkosp_init_library(int position, uint64_t version, uint32_t devices, void* infos);
WEAK void kokkosp_finalize_library(void);
WEAK void kokkosp_begin_parallel_for(const char* label, uint32_t device, uint64_t* id);
WEAK void kokkosp_end_parallel_for(uint64_t id);
WEAK void kokkosp_push_profile_region(const char* label);
WEAK void kokkosp_pop_profile_region(void);

static void use_weak_hooks(void) {
  for (int step = 0; step < 5 && kokkosp_push_profile_region != NULL; ++step) {
    uint64_t id = 0;
    kokkosp_push_profile_region("step");
    kokkosp_begin_parallel_for("own", 0, &id);
    kokkosp_end_parallel_for(id);
    kokkosp_pop_profile_region();
  }
}

/* Every argument is zero, also in the structures that are passed by value. */
static void call_by_name(const char* name) {
  const struct zeroes { char bytes[256]; } zeroes = {{0}};
  void (*hook)(long, long, long, long, long, long, struct zeroes);
  *(void**)&hook = dlsym(RTLD_DEFAULT, name);
  if (hook != NULL) hook(0, 0, 0, 0, 0, 0, zeroes);
}

int main(int argc, char** argv) {
  const int starts = strcmp(argv[1], "init") == 0 && kokkosp_init_library != NULL;
  errno = EDOM;
  if (starts) kokkosp_init_library(0, 20211015, 0, NULL);
  use_weak_hooks();
  for (int i = 2; i < argc; ++i) call_by_name(argv[i]);
  printf("errno %s\n", errno == EDOM ? "kept" : "CHANGED");
  if (starts) kokkosp_finalize_library();
  return 7;
}
