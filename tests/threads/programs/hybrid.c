// MPI from within a parallel region, and from a task that runs in its last barrier.
#include <mpi.h>
#include <stdio.h>

int main(int count, char** words) {
  int provided = 0;
  int rank = 0;
  long sum = 1;
  MPI_Init_thread(&count, &words, MPI_THREAD_SERIALIZED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int step = 0; step < 20; ++step) {
#pragma omp parallel num_threads(2)
    {
#pragma omp master
      MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
#pragma omp barrier
#pragma omp master
#pragma omp task
      MPI_Barrier(MPI_COMM_WORLD);
    }
  }
  if (rank == 0) printf("%ld\n", sum);
  return MPI_Finalize();
}
