// Empty OpenMP constructs and a POSIX barrier; see rounds.h.
#include <pthread.h>

#include "rounds.h"

namespace {

using bench::kStepsInBurst;

volatile int sink;

int read_sink() { return sink; }

void regions() {
  for (int step = 0; step < kStepsInBurst; ++step) {
#pragma omp parallel
    read_sink();
  }
}

void barriers() {
#pragma omp parallel
  for (int step = 0; step < kStepsInBurst; ++step) {
#pragma omp barrier
  }
}

void tasks() {
#pragma omp parallel
#pragma omp master
  for (int step = 0; step < kStepsInBurst; ++step) {
#pragma omp task
    read_sink();
  }
}

/// With one thread, so that the kernel's wake-ups do not drown the rest.
void posix_barriers() {
  pthread_barrier_t barrier;
  pthread_barrier_init(&barrier, nullptr, 1);
  for (int step = 0; step < kStepsInBurst; ++step) pthread_barrier_wait(&barrier);
  pthread_barrier_destroy(&barrier);
}

}  // namespace

int main(int argc, char** argv) {
  const bench::Rounds rounds(argc, argv);
  rounds.measure_as_it_is("region", regions);
  rounds.measure_as_it_is("region-alone", regions);
  rounds.measure_as_it_is("barrier", barriers);
  rounds.measure_as_it_is("task", tasks);
  rounds.measure_as_it_is("posix-barrier", posix_barriers);
}
