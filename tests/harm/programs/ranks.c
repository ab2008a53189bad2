// The MPI programs of these tests.
#include "modes.h"

#include <mpi.h>

#include "coroutine.h"
#include "watched_loop.h"

static int sum;

static void reduce(void) {
  for (int i = 0; i < 100; ++i) {
    const int one = 1;
    MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
  }
}

static void reduce_in_coroutine(void) {
  // MPI binds its own functions on the large stack, and Lagline sees none of that.
  const int one = 1;
  PMPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  PMPI_Barrier(MPI_COMM_WORLD);
  on_small_stack(reduce);
  printf("sum %d\n", sum);
}

__attribute__((noinline)) static void hot_loop(void) { compute(0.4); }

static void work_and_reduce(void) {
  hot_loop();
  reduce();
}

// Rank 0 makes a file, and the job lasts until the test has removed it.
static void work_and_wait(void) {
  work_and_reduce();
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0) close(create("waiting"));
  while (rank == 0 && access("waiting", F_OK) == 0) usleep(10000);
  MPI_Barrier(MPI_COMM_WORLD);
}

static void time_and_meet(void) {
  MPI_Wtime();
  MPI_Barrier(MPI_COMM_WORLD);
}

static void loop(void) { repeat_between_marks(time_and_meet); }

int main(int count, char** words) {
  static const struct mode modes[] = {{"coroutine", reduce_in_coroutine},
                                      {"work", work_and_reduce},
                                      {"work-and-wait", work_and_wait},
                                      {"loop", loop}};
  MPI_Init(&count, &words);
  const int status = run_mode(words, modes, LENGTH(modes));
  MPI_Finalize();
  return status;
}
