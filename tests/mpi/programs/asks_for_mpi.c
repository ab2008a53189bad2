/* Uses MPI only if it is there, and it is not. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>

int MPI_Init(int*, char***) __attribute__((weak));

int main(void) {
  if (MPI_Init) return 8;
  int (*initialized)(int*) = (int (*)(int*))dlsym(RTLD_DEFAULT, "MPI_Initialized");
  int (*init)(int*, char***) = (int (*)(int*, char***))dlsym(RTLD_DEFAULT, "MPI_Init");
  int running = initialized != NULL;
  dlerror();
  errno = EDOM;
  if (initialized) initialized(&running);
  if (init && init(NULL, NULL) == 0) running = 1;
  if (errno != EDOM || dlerror() != NULL) return 9;
  puts(running ? "parallel" : "serial");
  return 0;
}
