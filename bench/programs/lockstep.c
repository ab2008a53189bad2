// Usage: lockstep STEPS [parts]. Each step is about 40 µs of arithmetic, an exchange with a
// neighbour and a sum over all ranks. So whatever delays one rank delays them all.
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

static int rank, ranks;

// No tool sees a bare step.
static void step(int is_bare) {
  static double sent[32], received[32], sum;
  work();
  (is_bare ? PMPI_Sendrecv : MPI_Sendrecv)(sent, 32, MPI_DOUBLE, (rank + 1) % ranks, 0, received,
                                           32, MPI_DOUBLE, (rank + ranks - 1) % ranks, 0,
                                           MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  (is_bare ? PMPI_Allreduce : MPI_Allreduce)(sent, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

static int by_value(const void* first, const void* second) {
  const double difference = *(const double*)first - *(const double*)second;
  return (difference > 0) - (difference < 0);
}

// Prints the median step, and the mean of all but the rare ones that a host's pause has hit.
static void describe(double* times_s, long count) {
  static const double kPauseS = 1e-3;
  qsort(times_s, count, sizeof *times_s, by_value);
  double sum_s = 0;
  for (long i = 0; i < count; ++i) sum_s += times_s[i] < kPauseS ? times_s[i] : kPauseS;
  if (rank == 0) printf("%.9f %.9f\n", times_s[count / 2], sum_s / count);
}

// After a third of the steps, bursts of usual and of bare steps take turns.
static void take_apart(long steps) {
  enum { kBurst = 32 };
  double* times_s[2] = {calloc(steps, sizeof(double)), calloc(steps, sizeof(double))};
  long counts[2] = {0, 0};
  double last_s = now_s();
  for (long i = 0; i < steps; ++i) {
    const int is_bare = i / kBurst % 2;
    step(is_bare);
    const double next_s = now_s();
    if (i >= steps / 3) times_s[is_bare][counts[is_bare]++] = next_s - last_s;
    last_s = next_s;
  }
  for (int is_bare = 0; is_bare < 2; ++is_bare) {
    describe(times_s[is_bare], counts[is_bare]);
    free(times_s[is_bare]);
  }
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const long steps = argc > 1 ? atol(argv[1]) : 25000;
  MPI_Barrier(MPI_COMM_WORLD);
  if (argc > 2) {
    take_apart(steps);
  } else {
    if (rank == 0) puts("loop begins");
    for (long i = 0; i < steps; ++i) step(0);
    if (rank == 0) puts("loop ends");
  }
  return MPI_Finalize();
}
