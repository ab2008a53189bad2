// Ranks whose second thread has three times the work. The work is sleep, so it needs no cores.
// Usage: uneven_team RANK, which is the uneven one, or -1 for all.
#include <mpi.h>
#include <omp.h>
#include <stdlib.h>
#include <unistd.h>

__attribute__((noinline)) static void relax(int is_uneven) {
#pragma omp parallel num_threads(2)
  usleep(is_uneven && omp_get_thread_num() == 1 ? 60000 : 20000);
}

int main(int count, char** words) {
  int provided = 0;
  int rank = 0;
  MPI_Init_thread(&count, &words, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const int uneven = atoi(words[1]);
  for (int step = 0; step < 50; ++step) {
    relax(uneven == -1 || uneven == rank);
    MPI_Barrier(MPI_COMM_WORLD);
  }
  return MPI_Finalize();
}
