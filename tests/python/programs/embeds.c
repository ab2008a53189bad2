// A program that loads the Python library in its first argument only after a while.
#include <dlfcn.h>
#include <stddef.h>
#include <unistd.h>

__attribute__((noinline)) static int run_script(void* python) {
  int (*run)(const char*) = dlsym(python, "PyRun_SimpleString");
  return run("import time\n"
             "def script():\n"
             "  while time.process_time() < 1.5: sum(range(10000))\n"
             "script()") != 0;
}

int main(int argc, char** argv) {
  usleep(200000);
  void* python = argc > 1 ? dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL) : NULL;
  if (python == NULL) return 2;
  void (*start)(void) = dlsym(python, "Py_Initialize");
  start();
  return run_script(python) ? 1 : 0;
}
