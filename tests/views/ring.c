// Usage: ring STEPS [FILE]
// Each step computes for WORK_US of CPU time and passes a message round the ranks. With FILE, rank
// 1 then sleeps until that file exists, while the others wait for it.
#include <mpi.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#ifndef WORK_US
#define WORK_US 2000
#endif

static double cpu_us(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return 1e6 * (double)now.tv_sec + 1e-3 * (double)now.tv_nsec;
}

__attribute__((noinline)) static void step(int rank, int size, MPI_Comm reversed) {
  const double end_us = cpu_us() + WORK_US;
  while (cpu_us() < end_us) continue;
  int sent[4] = {rank};
  int received[4];
  MPI_Request requests[3];
  MPI_Irecv(received, 4, MPI_INT, (rank + size - 1) % size, 7, reversed, &requests[0]);
  MPI_Isend(sent, 4, MPI_INT, (rank + 1) % size, 7, reversed, &requests[1]);
  MPI_Ibarrier(MPI_COMM_WORLD, &requests[2]);
  MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
}

int main(int argc, char** argv) {
  int rank = 0;
  int size = 0;
  MPI_Comm reversed;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed);
  for (int i = atoi(argv[1]); i > 0; --i) step(size - 1 - rank, size, reversed);
  while (argc > 2 && rank == 1 && access(argv[2], F_OK) != 0) usleep(20000);
  MPI_Bcast(&size, 1, MPI_INT, size - 1, MPI_COMM_WORLD);
  MPI_Finalize();
  return 0;
}
