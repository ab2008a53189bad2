// Usage: phases MILLISECONDS FLUSH FILE
// In each of 20 steps, the last rank works for 80 ms of CPU time. Then rank 0 works alone for so
// long, and writes to a file. If FLUSH is 1, it waits for the disk after each write.
#include <fcntl.h>
#include <mpi.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static double cpu_ms(void) {
  struct timespec used;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return 1e3 * used.tv_sec + 1e-6 * used.tv_nsec;
}

static void work(double milliseconds) {
  for (const double end = cpu_ms() + milliseconds; cpu_ms() < end;) {
    for (volatile long round = 0; round < 50000; ++round) continue;
  }
}

int main(int count, char** words) {
  int rank, size;
  if (count != 4) return 2;
  MPI_Init(&count, &words);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  const int file = open(words[3], O_WRONLY | O_CREAT, 0600);
  for (int step = 0; step < 20; ++step) {
    if (rank == size - 1) work(80);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) work(atof(words[1]));
    for (int i = 0; rank == 0 && i < 50; ++i) {
      if (write(file, "row\n", 4) != 4 || (words[2][0] == '1' && fsync(file) != 0)) abort();
    }
    MPI_Barrier(MPI_COMM_WORLD);
  }
  return MPI_Finalize();
}
