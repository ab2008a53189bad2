// Each step has three stages and a sum. Usage: solver STEPS remesh|grow. Prints the median step.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static double now_s(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec + 1e-9 * now.tv_nsec;
}

static volatile double sink;

#define WORK_FOR(seconds)                                          \
  for (const double end_s = now_s() + (seconds); now_s() < end_s;) \
    for (int i = 0; i < 20000; ++i) sink += i

static void stage(double seconds) { WORK_FOR(seconds); }
static void remesh(void) { WORK_FOR(0.15); }

static int compare(const void* a, const void* b) {
  return (*(const double*)a > *(const double*)b) - (*(const double*)a < *(const double*)b);
}

int main(int count, char** words) {
  MPI_Init(&count, &words);
  int rank;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const int steps = atoi(words[1]), grows = strcmp(words[2], "grow") == 0;
  double value = 1, other, *lengths_s = calloc(steps, sizeof(double));
  for (int step = 0; step < steps; ++step) {
    const double begin_s = now_s();
    for (int i = 0; i < 3; ++i) {
      stage(0.004 + (grows ? 0.0012 * step : 0));
      MPI_Sendrecv(&value, 1, MPI_DOUBLE, 1 - rank, 0, &other, 1, MPI_DOUBLE, 1 - rank, 0,
                   MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    if (!grows && step % 10 == 5) remesh();
    MPI_Allreduce(&value, &other, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    lengths_s[step] = now_s() - begin_s;
  }
  qsort(lengths_s, steps, sizeof(double), compare);
  if (rank == 0) printf("%f\n", lengths_s[steps / 2]);
  free(lengths_s);
  return MPI_Finalize();
}
