// Heat flowing through a square plate, by explicit finite differences. Each rank owns a band of
// rows and swaps its edge rows with its neighbours at every step.
//
// Usage: heat [LENGTH], in steps such as 10000, or in seconds such as 6s
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { kColumns = 1024, kRowsPerRank = 256, kStepsPerCheck = 50 };

// Rows 0 and kRowsPerRank + 1 hold the neighbours' edges, or the plate's fixed boundary.
typedef double Band[kRowsPerRank + 2][kColumns];

__attribute__((noinline)) static void swap_edges(Band band, int above, int below) {
  MPI_Sendrecv(band[1], kColumns, MPI_DOUBLE, above, 0, band[kRowsPerRank + 1], kColumns,
               MPI_DOUBLE, below, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Sendrecv(band[kRowsPerRank], kColumns, MPI_DOUBLE, below, 1, band[0], kColumns, MPI_DOUBLE,
               above, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

// Returns the heat that the band then holds.
static double diffuse(Band from, Band to) {
  double heat = 0;
  for (int row = 1; row <= kRowsPerRank; ++row) {
    for (int column = 1; column < kColumns - 1; ++column) {
      to[row][column] = 0.25 * (from[row - 1][column] + from[row + 1][column] +
                                from[row][column - 1] + from[row][column + 1]);
      heat += to[row][column];
    }
  }
  return heat;
}

__attribute__((noinline)) static double advance(Band bands[2], int above, int below) {
  double heat = 0;
  for (int step = 0; step < kStepsPerCheck; ++step) {
    swap_edges(bands[step % 2], above, below);
    heat = diffuse(bands[step % 2], bands[(step + 1) % 2]);
  }
  MPI_Allreduce(MPI_IN_PLACE, &heat, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  return heat;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  char* unit = NULL;
  const double length = strtod(argc > 1 ? argv[1] : "1000", &unit);
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  const int above = rank > 0 ? rank - 1 : MPI_PROC_NULL;
  const int below = rank < size - 1 ? rank + 1 : MPI_PROC_NULL;

  // The plate starts at 20 degrees, and its top edge is held at 100.
  static Band bands[2];
  for (int row = 0; row < kRowsPerRank + 2; ++row) {
    for (int column = 0; column < kColumns; ++column) {
      bands[0][row][column] = bands[1][row][column] = rank == 0 && row == 0 ? 100 : 20;
    }
  }

  const double start = MPI_Wtime();
  double heat = 0;
  long steps = 0;
  for (int go_on = 1; go_on; steps += kStepsPerCheck) {
    heat = advance(bands, above, below);
    go_on = (*unit == 's' ? MPI_Wtime() - start : (double)steps + kStepsPerCheck) < length;
    MPI_Bcast(&go_on, 1, MPI_INT, 0, MPI_COMM_WORLD);
  }
  if (rank == 0) {
    printf("heat: %ld steps, mean temperature %.2f\n", steps,
           heat / ((double)size * kRowsPerRank * (kColumns - 2)));
  }
  MPI_Finalize();
  return 0;
}
