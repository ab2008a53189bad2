// Usage: exchange PATTERN STEPS [BYTES]. Each step sleeps and then communicates.
// Prints each rank's clock against the kernel's, and on rank 0 when each third of the steps ends.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static char outgoing[1 << 16], incoming[2][1 << 16];
static int rank, size;

static double seconds(struct timespec time) { return time.tv_sec % 1000000 + 1e-9 * time.tv_nsec; }

// The tightest of a few tries. libc's own function is the one that no preloaded library replaces.
static void print_clock(void) {
  int (*true_clock)(clockid_t, struct timespec*) =
      dlsym(dlopen("libc.so.6", RTLD_NOW), "clock_gettime");
  double true_s = 0, own_s = 0, spread_s = 1e9;
  for (int attempt = 0; attempt < 20; ++attempt) {
    struct timespec before, own, after;
    true_clock(CLOCK_REALTIME, &before);
    clock_gettime(CLOCK_REALTIME, &own);
    true_clock(CLOCK_REALTIME, &after);
    if (seconds(after) - seconds(before) > spread_s) continue;
    spread_s = seconds(after) - seconds(before);
    true_s = seconds(before) + spread_s / 2;
    own_s = seconds(own);
  }
  printf("clock %d %.7f %.7f\n", rank, true_s, own_s - true_s);
  fflush(stdout);
}

static void exchange_halos(int bytes, int polled) {
  MPI_Request requests[4];
  MPI_Status statuses[4];
  int count = 0;
  for (int side = 0; side < 2; ++side) {
    const int peer = rank - 1 + 2 * side;
    if (peer < 0 || peer == size) continue;
    MPI_Irecv(incoming[side], bytes, MPI_CHAR, peer, 0, MPI_COMM_WORLD, &requests[count++]);
    MPI_Isend(outgoing, bytes, MPI_CHAR, peer, 0, MPI_COMM_WORLD, &requests[count++]);
  }
  for (int done = 0; polled && !done;) MPI_Testall(count, requests, &done, statuses);
  if (!polled) MPI_Waitall(count, requests, statuses);
}

static void take_step(const char* pattern, int bytes) {
  usleep(4000);
  if (strcmp(pattern, "reduce") == 0) {
    MPI_Allreduce(outgoing, incoming[0], 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  } else if (strcmp(pattern, "ring") == 0) {
    MPI_Sendrecv(outgoing, bytes, MPI_CHAR, (rank + 1) % size, 0, incoming[0], bytes, MPI_CHAR,
                 (rank + size - 1) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  } else {
    exchange_halos(bytes, strcmp(pattern, "polled") == 0);
  }
}

int main(int count, char** words) {
  if (strcmp(words[1], "apart") == 0) return usleep(50000);
  MPI_Init(&count, &words);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  const int steps = atoi(words[2]);
  print_clock();
  for (int step = 1; step <= steps; ++step) {
    take_step(words[1], count > 3 ? atoi(words[3]) : 8);
    if (rank != 0 || (step != steps / 3 && step != 2 * steps / 3)) continue;
    printf("third %d\n", step == steps / 3 ? 1 : 2);
    fflush(stdout);
  }
  print_clock();
  if (strcmp(words[1], "die") == 0 && rank == size - 1) raise(SIGKILL);
  if (strcmp(words[1], "die") == 0 || strcmp(words[1], "sleep") == 0) pause();
  MPI_Finalize();
  return 0;
}
