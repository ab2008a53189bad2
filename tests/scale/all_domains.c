// Uses MPI, OpenMP, locks, files and regions, so that every part of the analysis has something.
#include <fcntl.h>
#include <lagline/regions.h>
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void* take_mutex(void* unused) {
  pthread_mutex_lock(&mutex);
  pthread_mutex_unlock(&mutex);
  return unused;
}

static void wait_for_thread(void) {
  pthread_t thread;
  pthread_mutex_lock(&mutex);
  pthread_create(&thread, NULL, take_mutex, NULL);
  usleep(20000);
  pthread_mutex_unlock(&mutex);
  pthread_join(thread, NULL);
}

int main(int argc, char** argv) {
  int rank = 0;
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const int file = open(rank == 0 ? "first.dat" : "second.dat", O_WRONLY | O_CREAT, 0600);
  double sum = 0;
  for (int step = 0; step < 30; ++step) {
    lagline_region_begin(rank == 0 ? "on the first" : "on the second");
#pragma omp parallel for reduction(+ : sum) num_threads(2)
    for (int i = 1; i < 4000000; ++i) sum += 1.0 / i;
    lagline_region_end();
    MPI_Sendrecv_replace(&sum, 1, MPI_DOUBLE, 1 - rank, 0, 1 - rank, 0, MPI_COMM_WORLD,
                         MPI_STATUS_IGNORE);
    if (write(file, &sum, sizeof sum) != sizeof sum) return 1;
  }
  close(file);
  wait_for_thread();
  MPI_Finalize();
  return 0;
}
