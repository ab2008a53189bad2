/* Calls MPI as ctypes and Julia do. The argument is MPI's library. */
#include <dlfcn.h>

int main(int argc, char** argv) {
  void* mpi = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL);
  return ((int (*)(int*, char***))dlsym(mpi, "MPI_Init"))(&argc, &argv) ||
         ((int (*)(void))dlsym(mpi, "MPI_Finalize"))();
}
