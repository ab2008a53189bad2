// Nearly all passes between two calls are empty, and one in 20,000 holds all the work.
#include <mpi.h>

__attribute__((noinline)) static void solve(void) {
  for (volatile long round = 0; round < 10000000; ++round) continue;
}

int main(int count, char** words) {
  MPI_Init(&count, &words);
  for (long pass = 0; pass < 2000000; ++pass) {
    if (pass % 20000 == 19999) solve();
    MPI_Barrier(MPI_COMM_WORLD);
  }
  return MPI_Finalize();
}
