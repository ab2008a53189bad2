// Usage: loop SWEEPS
// Each of 400 steps smooths a row of cells SWEEPS times, and then reduces over the ranks.
#include <mpi.h>
#include <stdlib.h>

enum { kSteps = 400, kCells = 1 << 14 };

__attribute__((noinline)) static void smooth(double* cells, long sweeps) {
  for (long sweep = 0; sweep < sweeps; ++sweep) {
    for (int i = 1; i < kCells - 1; ++i) cells[i] = 0.25 * (cells[i + 1] + 1) + 0.5 * cells[i];
  }
}

int main(int argc, char** argv) {
  static double cells[kCells];
  MPI_Init(&argc, &argv);
  for (int step = 0; step < kSteps; ++step) {
    smooth(cells, strtol(argv[1], NULL, 10));
    MPI_Allreduce(MPI_IN_PLACE, &cells[1], 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  }
  MPI_Finalize();
  return 0;
}
