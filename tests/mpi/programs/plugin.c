/* A little work with MPI: a plugin for loader.c, or with -DMAIN a program. */
#include <mpi.h>

int work(void) {
  int rank = -1, value = 1, sum = 0, size = 0;
  MPI_Init(0, 0);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  for (int i = 0; i < 5; ++i) MPI_Allreduce(&value, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  MPI_Finalize();
  return rank >= 0 && sum == size ? 0 : 9;
}

#ifdef MAIN
int main(void) { return work(); }
#endif
