// Usage: lockstep STEPS. Each step is about 40 µs of arithmetic, an exchange with a neighbour and a
// sum over all ranks. So whatever delays one rank delays them all.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static const double kStepS = 40e-6;

static double now_s(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + 1e-9 * time.tv_nsec;
}

// By the clock, so that a core's speed adds no noise. A pause is not made up for: each reading
// counts for no more than one that nothing interrupted.
__attribute__((noinline)) static void work(void) {
  static const double kLongestReadingS = 0.5e-6;
  double last_s = now_s();
  for (double done_s = 0; done_s < kStepS;) {
    const double next_s = now_s();
    done_s += next_s - last_s < kLongestReadingS ? next_s - last_s : kLongestReadingS;
    last_s = next_s;
  }
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0, ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const long steps = argc > 1 ? atol(argv[1]) : 25000;
  double sent[32] = {0}, received[32], sum = 0;
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) puts("loop begins");
  for (long step = 0; step < steps; ++step) {
    work();
    MPI_Sendrecv(sent, 32, MPI_DOUBLE, (rank + 1) % ranks, 0, received, 32, MPI_DOUBLE,
                 (rank + ranks - 1) % ranks, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Allreduce(sent, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  }
  if (rank == 0) puts("loop ends");
  MPI_Finalize();
  return 0;
}
