// An MPI program that makes 1,000 barriers and then ends in the way that its argument names. In the
// mode "count" it goes on for ever, and keeps its count of finished calls in a shared file.
#include <fcntl.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

__attribute__((noinline)) static void wait_for_ever(int peer) {
  int value = 0;
  MPI_Recv(&value, 1, MPI_INT, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

// The file holds a pid and a count for each rank.
static void count_for_ever(const char* path, int rank) {
  volatile long* mine = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, open(path, O_RDWR), 0);
  mine += 2 * rank;
  mine[0] = getpid();
  for (int value = 0;; ++mine[1]) {
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  }
}

static void fail(const char* how) {
  // The other rank is in its receive by then.
  usleep(700000);
  if (strcmp(how, "kill") == 0) raise(SIGKILL);
  if (strcmp(how, "term") == 0) raise(SIGTERM);
  if (strcmp(how, "segv") == 0)
    *(volatile char*)mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 1;
  if (strcmp(how, "abort") == 0) MPI_Abort(MPI_COMM_WORLD, 7);
  if (strcmp(how, "_exit") == 0) _exit(5);
  exit(0);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const char* how = argv[1];
  if (strcmp(how, "count") == 0) count_for_ever(argv[2], rank);
  for (int i = 0; i < 1000; ++i) MPI_Barrier(MPI_COMM_WORLD);
  if (strcmp(how, "normal") == 0) {
    if (rank == 0) puts("the result is 42");
    MPI_Finalize();
    return 0;
  }
  if (rank == 0 || strcmp(how, "deadlock") == 0) wait_for_ever(1 - rank);
  fail(how);
}
