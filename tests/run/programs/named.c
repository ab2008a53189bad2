// Built as a program and as libraries, with NAME as the function that opens a region.
#include <lagline/regions.h>
#include <stdio.h>

static inline __attribute__((always_inline)) void inlined(void) {
  lagline_region_begin("here");  // The line of the call.
  lagline_region_end();
}

#ifndef NAME
#define NAME solve
#endif
#define QUOTED(name) #name
#define TEXT_OF(name) QUOTED(name)

__attribute__((noinline)) static void NAME(void) {
  inlined();
  lagline_region_begin(TEXT_OF(NAME));
  lagline_region_end();
  puts("named");
}

void enter_library(void) {
  NAME();
  fflush(stdout);
}

#ifndef LIBRARY
int main(int argc, char** argv) {
  if (argc == 1) enter_library();
  for (int i = 1; i < argc; ++i) {
    void* library = dlopen(argv[i], RTLD_NOW);
    ((void (*)(void))dlsym(library, "enter_library"))();
    dlclose(library);
  }
  return 0;
}
#endif
