// Equal steps between barriers. Every seventh logs a line at some point within its computation.
// Prints how many of those lines came near a millisecond.
#include <mpi.h>
#include <time.h>

#include "check.h"

static void compute(long microseconds) {
  const clock_t until = clock() + microseconds;
  while (clock() < until) continue;
}

int main(int count, char** words) {
  MPI_Init(&count, &words);
  FILE* log = fopen("log", "w");
  int slow_lines = 0;
  for (int step = 0; step < 140; ++step) {
    const long before = step * 137 % 1000;
    compute(before);
    const double start_s = PMPI_Wtime();
    if (step % 7 == 0) {
      CHECK(fprintf(log, "step %d\n", step) > 0 && fflush(log) == 0);
      slow_lines += PMPI_Wtime() - start_s > 0.9e-3;
    }
    compute(1000 - before);
    MPI_Barrier(MPI_COMM_WORLD);
  }
  fclose(log);
  printf("%d\n", slow_lines);
  return MPI_Finalize();
}
