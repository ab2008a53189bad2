// Times empty OpenMP constructs and a POSIX barrier, and prints the best of several rounds of each
// in nanoseconds.
//
//   cost THREADS
#include <omp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { kRounds = 15 };
static int threads;
static volatile int sink;

static void regions(int count) {
  for (int i = 0; i < count; ++i) {
#pragma omp parallel num_threads(threads)
    (void)sink;
  }
}

static void barriers(int count) {
#pragma omp parallel num_threads(threads)
  for (int i = 0; i < count; ++i) {
#pragma omp barrier
  }
}

static void tasks(int count) {
#pragma omp parallel num_threads(threads)
#pragma omp master
  for (int i = 0; i < count; ++i) {
#pragma omp task
    (void)sink;
  }
}

/// With one thread, so that the kernel's wake-ups do not drown the rest.
static void posix_barriers(int count) {
  pthread_barrier_t barrier;
  pthread_barrier_init(&barrier, NULL, 1);
  for (int i = 0; i < count; ++i) pthread_barrier_wait(&barrier);
  pthread_barrier_destroy(&barrier);
}

static double best_ns(void (*run)(int)) {
  const int count = 10000;
  double best_s = 1e9;
  for (int round = 0; round < kRounds; ++round) {
    const double start_s = omp_get_wtime();
    run(count);
    const double taken_s = omp_get_wtime() - start_s;
    if (taken_s < best_s) best_s = taken_s;
  }
  return best_s / count * 1e9;
}

int main(int count, char** words) {
  threads = count > 1 ? atoi(words[1]) : 1;
  printf("{\"region\": %.1f, ", best_ns(regions));
  printf("\"barrier\": %.1f, ", best_ns(barriers));
  printf("\"task\": %.1f, ", best_ns(tasks));
  printf("\"pthread_barrier_wait\": %.1f}\n", best_ns(posix_barriers));
  return 0;
}
