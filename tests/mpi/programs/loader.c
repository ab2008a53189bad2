/* Links no MPI. Opens each argument privately and calls its `work`. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) {
    void* plugin = dlopen(argv[i], RTLD_NOW | RTLD_LOCAL);
    if (!plugin) return fprintf(stderr, "%s\n", dlerror()), 8;
    const int status = ((int (*)(void))dlsym(plugin, "work"))();
    if (status != 0) return status;
  }
  return 0;
}
