// Usage: pauses SECONDS. Each rank takes a CPU of its own, reads the clock in a tight loop, and
// adds up the gaps: whatever took its CPU away, be it another process or an interrupt.
// Rank 0 prints "start", and later a line for each rank with its shares of time paused and queued.
#define _GNU_SOURCE
#include <mpi.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

// Far above a reading's own time, and below that of an interrupt.
static const double kGapS = 1e-6;
static const double kStepS = 1e-4;

static double now_s(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + 1e-9 * time.tv_nsec;
}

// The time for which this thread could have run, and another did.
static double queued_s(void) {
  long long running_ns = 0, queued_ns = 0;
  FILE* file = fopen("/proc/thread-self/schedstat", "r");
  if (file == NULL) return 0;
  if (fscanf(file, "%lld %lld", &running_ns, &queued_ns) != 2) queued_ns = 0;
  fclose(file);
  return 1e-9 * queued_ns;
}

static void bind_to_cpu(int index) {
  cpu_set_t allowed, own;
  sched_getaffinity(0, sizeof allowed, &allowed);
  index %= CPU_COUNT(&allowed);
  CPU_ZERO(&own);
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &allowed) && index-- == 0) CPU_SET(cpu, &own);
  }
  sched_setaffinity(0, sizeof own, &own);
}

// Each step ends in a call, so that there is something to observe. It waits for no other rank, and
// its own time is no pause.
static double paused_share(double seconds) {
  double paused = 0, watched = 0;
  while (watched < seconds) {
    const double start = now_s();
    double last = start;
    while (last - start < kStepS) {
      const double now = now_s();
      if (now - last > kGapS) paused += now - last;
      last = now;
    }
    watched += last - start;
    int value = 0;
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, MPI_COMM_SELF);
  }
  return paused / watched;
}

int main(int count, char** words) {
  MPI_Init(&count, &words);
  int rank = 0, size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  bind_to_cpu(rank);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) puts("start");
  fflush(stdout);
  // Meanwhile the script finds the observer, and the observer the ranks.
  paused_share(0.3);

  const double queued = queued_s(), start = now_s();
  double shares[2] = {paused_share(atof(words[1]))};
  shares[1] = (queued_s() - queued) / (now_s() - start);
  double(*all)[2] = calloc(size, sizeof shares);
  MPI_Gather(shares, 2, MPI_DOUBLE, all, 2, MPI_DOUBLE, 0, MPI_COMM_WORLD);
  for (int i = 0; rank == 0 && i < size; ++i) printf("%g %g\n", all[i][0], all[i][1]);
  fflush(stdout);
  free(all);
  // The script reads the observer's CPU time before the work of the job's end begins.
  usleep(50000);
  MPI_Finalize();
  return 0;
}
