// Usage: uneven (checkpoints|phases) (uneven|even), on two ranks. The stored runs so named are its.
#include <mpi.h>
#include <string.h>

static __attribute__((noinline)) void relax(long millions) {
  for (long i = 0; i < millions * 1000000; ++i) __asm__ volatile("");
}

// The ranks meet only in the calls of MPI-IO.
static void checkpoints(int rank, long share) {
  for (int step = 0; step < 40; ++step) {
    relax(share);
    MPI_File file;
    MPI_File_open(MPI_COMM_WORLD, "state.bin", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL,
                  &file);
    MPI_File_write_at_all(file, rank * 4L, &step, 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
  }
}

static void phases(long first_share, long second_share) {
  relax(30 * first_share);
  MPI_Barrier(MPI_COMM_WORLD);
  relax(30 * second_share);
  MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const long share = strcmp(argv[2], "even") == 0 ? 50 : rank == 1 ? 90 : 10;
  if (strcmp(argv[1], "checkpoints") == 0) {
    checkpoints(rank, share);
  } else {
    phases(share, 100 - share);
  }
  MPI_Finalize();
}
