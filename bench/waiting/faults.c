// A time-stepping MPI program whose ranks can be made to wait for each other in several ways.
//
// Usage: faults STEPS MICROSECONDS [WORD]...
// With `shared-FAULT`, all ranks have an equal part of that fault's extra work. Rank 0 prints the
// time from its start. Long pieces of work are measured in CPU time, so that they stay the same on
// a busy machine.
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static int rank, ranks, steps;
static double step_us;

enum Word {
  kStalls,
  kSleeps,
  kRotating,
  kRandom,
  kSerial,
  kHeavy,
  kTurnsSlow,
  kSlowStart,
  kRebuilds,
  kPolls,
  kLoose,
  kWords
};
static const char* const kNames[kWords] = {"stalls",   "sleeps", "rotating",   "random",
                                           "serial",   "heavy",  "turns-slow", "slow-start",
                                           "rebuilds", "polls",  "loose"};
static int has[kWords], is_shared[kWords];

static void read_word(const char* text) {
  const int shares = strncmp(text, "shared-", 7) == 0;
  for (int word = 0; word < kWords; ++word) {
    if (strcmp(text + (shares ? 7 : 0), kNames[word]) != 0) continue;
    (shares ? is_shared : has)[word] = 1;
    return;
  }
  fprintf(stderr, "faults: no such word: %s\n", text);
  exit(2);
}

static double clock_us(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

/// Between 0 and 1, and the same on every rank.
static double chance(uint64_t step, uint64_t salt) {
  uint64_t mixed = (step + 1) * 0x9E3779B97F4A7C15U + salt * 0xD1B54A32D192ED03U;
  mixed = (mixed ^ mixed >> 31) * 0xBF58476D1CE4E5B9U;
  return (double)((mixed ^ mixed >> 29) * 0x94D049BB133111EBU >> 40) / (1 << 24);
}

/// Reading the CPU time is a system call, which would be much of a short piece.
#define WORK(name)                                                                \
  __attribute__((noipa)) static void name(double us) {                            \
    if (us <= 0) return;                                                          \
    const clockid_t clock = us < 500 ? CLOCK_MONOTONIC : CLOCK_THREAD_CPUTIME_ID; \
    const double end = clock_us(clock) + us;                                      \
    const int turns = us < 500 ? 300 : 10000;                                     \
    while (clock_us(clock) < end) {                                               \
      for (volatile int i = 0; i < turns; i = i + 1) continue;                    \
    }                                                                             \
  }
WORK(pair_forces)
WORK(rebuild_table)
WORK(sum_energy)
WORK(write_log)
WORK(read_mesh)

/// What this rank does of a fault's extra work, which falls on `owner`.
static double part_of(enum Word fault, double us, int owner) {
  if (!has[fault]) return 0;
  if (is_shared[fault]) return us / ranks;
  return rank == owner ? us : 0;
}

static int one_rank(int step, int salt) { return (int)(chance(step, salt) * ranks); }

/// In 3% of steps of 4 ms; in fewer of shorter ones.
static int is_unlucky(int step, int salt) { return chance(step, salt) < 0.03 * step_us / 4000; }

__attribute__((noipa)) static void forces(int step) {
  double us = 0.6 * step_us;
  if (has[kRebuilds] && step % 20 == 0) us *= 5;
  us += part_of(kHeavy, 0.5 * step_us, ranks - 1);
  if (step >= 0.4 * steps) us += part_of(kTurnsSlow, 0.8 * step_us, ranks / 2);
  us += part_of(kRotating, 0.6 * step_us, step % ranks);
  if (has[kRandom]) us += step_us * (is_shared[kRandom] ? 0.4 : 0.8 * chance(step, 100 + rank));
  pair_forces(us);
  if (is_unlucky(step, 1)) rebuild_table(part_of(kStalls, 40000, one_rank(step, 2)));
}

__attribute__((noipa)) static void exchange(void) {
  static double out[2][512], in[2][512];
  const int peers[2] = {(rank + 1) % ranks, (rank + ranks - 1) % ranks};
  MPI_Request requests[4];
  for (int side = 0; side < 2; ++side) {
    MPI_Irecv(in[side], 512, MPI_DOUBLE, peers[side], side, MPI_COMM_WORLD, &requests[side]);
    MPI_Isend(out[side], 512, MPI_DOUBLE, peers[1 - side], side, MPI_COMM_WORLD,
              &requests[2 + side]);
  }
  MPI_Status statuses[4];
  if (has[kPolls]) {
    for (int done = 0; !done;) MPI_Testall(4, requests, &done, statuses);
  }
  MPI_Waitall(4, requests, statuses);
}

__attribute__((noipa)) static void energy(int step) {
  sum_energy(0.4 * step_us);
  if (has[kSleeps] && is_unlucky(step, 3) && one_rank(step, 4) == rank) {
    nanosleep(&(struct timespec){0, 40000000}, NULL);
  }
  double own = 1, all = 0;
  if (!has[kLoose]) MPI_Allreduce(&own, &all, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

__attribute__((noipa)) static void output(void) {
  int flag = 0;
  write_log(part_of(kSerial, 8 * step_us, 0));
  MPI_Bcast(&flag, 1, MPI_INT, 0, MPI_COMM_WORLD);
}

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  for (int i = 3; i < argc; ++i) read_word(argv[i]);
  steps = (int)strtol(argv[1], NULL, 10);
  step_us = strtod(argv[2], NULL);
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const double start_us = clock_us(CLOCK_MONOTONIC);
  read_mesh(10000 + part_of(kSlowStart, 0.4 * steps * step_us, 1));
  MPI_Barrier(MPI_COMM_WORLD);
  for (int step = 0; step < steps; ++step) {
    forces(step);
    exchange();
    energy(step);
    if (step % 20 == 19) output();
  }
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) printf("%.3f\n", (clock_us(CLOCK_MONOTONIC) - start_us) / 1e6);
  MPI_Finalize();
  return 0;
}
