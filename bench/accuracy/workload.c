// MPI programs for the accuracy benchmark.
// Usage: workload PATTERN HABIT SECONDS LOG [START END FACTOR]
//
// PATTERN: halo, polled (a halo that tests instead of waiting), collective, pipeline or workers.
// HABIT: steady, phase, growth, heavy, imbalance or warm-up.
// Between the Unix times START and END, all ranks do FACTOR times the work.
// Each rank writes LOG.RANK, with a line for each step: its Unix time, its units of work, and the
// CPU time that they took.
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { kWidth = 4096, kRows = 8, kParticles = 160, kUnitsPerStep = 100, kMostSteps = 100000 };
enum { kWork, kStop };

static int rank, ranks;
static const char* habit;
static double seconds, began, extra_start, extra_end, extra_factor;
static double grid[2][kRows][kWidth];
static double message[2][kWidth];
static struct { double time, units, cpu; } steps[kMostSteps];
static int step_count;

static double clock_seconds(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static int is(const char* word, const char* wanted) { return strcmp(word, wanted) == 0; }
static double progress(void) { return (clock_seconds(CLOCK_REALTIME) - began) / seconds; }

static void relax(int unit) {
  double(*from)[kWidth] = grid[unit % 2];
  double(*to)[kWidth] = grid[1 - unit % 2];
  for (int y = 1; y < kRows - 1; ++y) {
    for (int x = 1; x < kWidth - 1; ++x) {
      to[y][x] = 0.2 * (from[y - 1][x] + from[y + 1][x] + from[y][x - 1] + from[y][x + 1]) + 1;
    }
  }
}

static void attract(int unit) {
  for (int i = 0; i < kParticles; ++i) {
    double force = 0;
    for (int j = 0; j < i; ++j) force += 1 / sqrt(1 + (i - j) * (i - j) + unit);
    message[0][i] = force;
  }
}

static void scramble(int unit) {
  unsigned long state = 88172645463325252UL + unit;
  for (int i = 0; i < 10000; ++i) {
    state ^= state << 13;
    state ^= state >> 7;
    state ^= state << 17;
    grid[0][0][state % kWidth] += 1;
  }
}

static double work_factor(void) {
  const double now = clock_seconds(CLOCK_REALTIME);
  if (now >= extra_start && now < extra_end) return extra_factor;
  if (is(habit, "phase")) return progress() > 0.55 ? 1.8 : 1;
  if (is(habit, "growth")) return 1 + 1.5 * progress();
  if (is(habit, "heavy")) return step_count % 60 == 59 && rank == ranks - 1 ? 15 : 1;
  if (is(habit, "imbalance")) return rank == ranks - 1 ? 1.4 : 1;
  if (is(habit, "warm-up")) return 1 + 3 * exp(-progress() * 25);
  return 1;
}

static void compute(void (*kernel)(int), double size) {
  const int units = (int)(kUnitsPerStep * size * work_factor());
  const double cpu = clock_seconds(CLOCK_THREAD_CPUTIME_ID);
  for (int unit = 0; unit < units; ++unit) kernel(unit);
  if (step_count == kMostSteps) return;
  steps[step_count].time = clock_seconds(CLOCK_REALTIME);
  steps[step_count].units = units;
  steps[step_count++].cpu = clock_seconds(CLOCK_THREAD_CPUTIME_ID) - cpu;
}

static void run_halo(int polled) {
  const int left = (rank + ranks - 1) % ranks;
  const int right = (rank + 1) % ranks;
  for (int step = 1, done = 0; !done; ++step) {
    MPI_Request requests[4];
    compute(relax, 2);
    MPI_Irecv(grid[0][0], kWidth, MPI_DOUBLE, left, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Irecv(grid[0][kRows - 1], kWidth, MPI_DOUBLE, right, 1, MPI_COMM_WORLD, &requests[1]);
    MPI_Isend(grid[0][kRows - 2], kWidth, MPI_DOUBLE, right, 0, MPI_COMM_WORLD, &requests[2]);
    MPI_Isend(grid[0][1], kWidth, MPI_DOUBLE, left, 1, MPI_COMM_WORLD, &requests[3]);
    for (int all = 0; polled && !all;) MPI_Testall(4, requests, &all, MPI_STATUSES_IGNORE);
    if (!polled) MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    if (step % 20 != 0) continue;
    done = progress() >= 1;
    MPI_Bcast(&done, 1, MPI_INT, 0, MPI_COMM_WORLD);
  }
}

static void run_collective(void) {
  for (int done = 0; !done;) {
    compute(attract, 1);
    MPI_Allreduce(message[0], message[1], kWidth, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    done = progress() >= 1;
    MPI_Allreduce(MPI_IN_PLACE, &done, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
  }
}

static void run_pipeline(void) {
  for (MPI_Status status = {.MPI_TAG = kWork}; status.MPI_TAG == kWork;) {
    if (rank > 0) {
      MPI_Recv(message[1], kWidth, MPI_DOUBLE, rank - 1, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
    } else if (progress() >= 1) {
      status.MPI_TAG = kStop;
    }
    compute(scramble, 3);
    if (rank + 1 < ranks) {
      MPI_Ssend(message[0], kWidth, MPI_DOUBLE, rank + 1, status.MPI_TAG, MPI_COMM_WORLD);
    }
  }
}

// The master sleeps between looks, so that it can share a core with a worker.
static void run_master(void) {
  for (int working = ranks - 1; working > 0;) {
    MPI_Status status;
    int found = 0;
    MPI_Iprobe(MPI_ANY_SOURCE, kWork, MPI_COMM_WORLD, &found, &status);
    if (!found) {
      nanosleep(&(struct timespec){.tv_nsec = 500000}, NULL);
      continue;
    }
    double size = 3 + drand48();
    const int tag = progress() < 1 ? kWork : kStop;
    MPI_Recv(message[0], 1, MPI_DOUBLE, status.MPI_SOURCE, kWork, MPI_COMM_WORLD, &status);
    MPI_Send(&size, 1, MPI_DOUBLE, status.MPI_SOURCE, tag, MPI_COMM_WORLD);
    working -= tag == kStop;
  }
}

// A worker asks for its next task before it begins the current one.
static void run_worker(void) {
  double size = 3;
  for (MPI_Status status = {.MPI_TAG = kWork}; status.MPI_TAG == kWork;) {
    MPI_Send(message[0], 1, MPI_DOUBLE, 0, kWork, MPI_COMM_WORLD);
    compute(attract, size);
    MPI_Recv(&size, 1, MPI_DOUBLE, 0, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
  }
}

static int write_log(const char* prefix) {
  char path[4096];
  snprintf(path, sizeof path, "%s.%d", prefix, rank);
  FILE* log = fopen(path, "w");
  if (log == NULL) return 1;
  for (int i = 0; i < step_count; ++i) {
    fprintf(log, "%.6f %.0f %.7f\n", steps[i].time, steps[i].units, steps[i].cpu);
  }
  return fclose(log) != 0;
}

int main(int argc, char** argv) {
  if (argc != 5 && argc != 8) {
    fputs("usage: workload PATTERN HABIT SECONDS LOG [START END FACTOR]\n", stderr);
    return 2;
  }
  habit = argv[2];
  seconds = strtod(argv[3], NULL);
  if (argc == 8) {
    extra_start = strtod(argv[5], NULL);
    extra_end = strtod(argv[6], NULL);
    extra_factor = strtod(argv[7], NULL);
  }
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  began = clock_seconds(CLOCK_REALTIME);
  if (is(argv[1], "halo") || is(argv[1], "polled")) run_halo(is(argv[1], "polled"));
  if (is(argv[1], "collective")) run_collective();
  if (is(argv[1], "pipeline")) run_pipeline();
  if (is(argv[1], "workers")) rank == 0 ? run_master() : run_worker();
  MPI_Finalize();
  return write_log(argv[4]);
}
