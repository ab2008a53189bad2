// In each step, rank 0 plans alone, and then all ranks share half as much work.
#include <mpi.h>
#include <time.h>

static double cpu_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static inline __attribute__((always_inline)) void burn(double seconds) {
  for (const double end = cpu_seconds() + seconds; cpu_seconds() < end;) {
    for (volatile int round = 0; round < 20000; ++round) continue;
  }
}

__attribute__((noinline)) static void plan(void) { burn(0.016); }

__attribute__((noinline)) static void solve(int ranks) { burn(0.008 / ranks); }

int main(int argc, char** argv) {
  int rank = 0, ranks = 0, value = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  for (int step = 0; step < 100; ++step) {
    if (rank == 0) plan();
    MPI_Bcast(&value, 1, MPI_INT, 0, MPI_COMM_WORLD);
    solve(ranks);
    MPI_Barrier(MPI_COMM_WORLD);
  }
  return MPI_Finalize();
}
