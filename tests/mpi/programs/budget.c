/* Calls that wait for nobody, by the million. */
#include <setjmp.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../../../include/lagline/regions.h"
#include "scenario.h"

enum { kRounds = 100, kCalls = 50000 };

static void __attribute__((noinline)) ask(MPI_Comm communicator, int wanted) {
  int answer = -1;
  MPI_Comm_rank(communicator, &answer);
  CHECK(answer == wanted);
}

static void millions(void) {
  double last_s = 0;
  for (int round = 0; round < kRounds; ++round) {
    for (int call = 0; call < kCalls; ++call) {
      ask(call % 2 ? WORLD : MPI_COMM_SELF, call % 2 ? rank : 0);
      const double now_s = MPI_Wtime();
      CHECK(now_s >= last_s);
      last_s = now_s;
    }
    int ranks = 0;
    MPI_Comm_size(WORLD, &ranks);
    MPI_Barrier(WORLD);
  }
}

static void paused(void) {
  for (int round = 0; round < 2 * kRounds; ++round) {
    MPI_Pcontrol(round % 2);
    for (int call = 0; call < kCalls; ++call) ask(WORLD, rank);
  }
}

/* Rank 0 prints how long the rounds took that were not paused. */
static void paused_regions(void) {
  double recorded_s = 0;
  lagline_region_begin("all");
  for (int round = 0; round < 2 * kRounds; ++round) {
    MPI_Pcontrol(round % 2);
    const double begin_s = PMPI_Wtime();
    for (int call = 0; call < kCalls; ++call) {
      lagline_region_begin("brief");
      lagline_region_end();
    }
    recorded_s += round % 2 * (PMPI_Wtime() - begin_s);
  }
  lagline_region_end();
  printf("%f\n", recorded_s);
}

/* One site packs a word at a time, and later megabytes. Rank 0 prints what the latter took. */
static void growing(void) {
  enum { kBytes = 4 << 20 };
  static char from[kBytes], to[kBytes];
  volatile int bytes = 8;
  double begin_s = 0;
  for (int call = -kRounds * kCalls; call < 3000; ++call) {
    if (call == 0) bytes = kBytes, begin_s = PMPI_Wtime();
    int position = 0;
    MPI_Pack(from, bytes, MPI_BYTE, to, kBytes, &position, WORLD);
  }
  printf("%f\n", PMPI_Wtime() - begin_s);
}

static void polling(void) {
  MPI_Request request;
  int done = 0;
  long polls = 0;
  MPI_Irecv(NULL, 0, MPI_BYTE, 0, 0, WORLD, &request);
  for (; !done; ++polls) {
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    ask(WORLD, 0);
    if (polls == kRounds * kCalls) MPI_Send(NULL, 0, MPI_BYTE, 0, 0, WORLD);
  }
  printf("%ld\n", polls);
}

/* One call in 1,009 packs megabytes. It prints what those took. */
static void mixed(void) {
  enum { kBytes = 1 << 20 };
  static char from[kBytes], to[kBytes];
  double long_s = 0;
  for (int call = 0; call < 4 * kRounds * kCalls; ++call) {
    volatile int bytes = call > kRounds * kCalls && call % 1009 == 0 ? kBytes : 8;
    const double begin_s = bytes > 8 ? PMPI_Wtime() : 0;
    int position = 0;
    MPI_Pack(from, bytes, MPI_BYTE, to, kBytes, &position, WORLD);
    if (bytes > 8) long_s += PMPI_Wtime() - begin_s;
  }
  printf("%f\n", long_s);
}

static jmp_buf escape;
static int handled;

/* It forks once, and its child makes a recorded call before it returns. Later it jumps out. */
static void on_error(MPI_Comm* communicator, int* error, ...) {
  CHECK(*communicator == WORLD && *error != MPI_SUCCESS);
  if (++handled == kRounds * kCalls / 2) {
    const pid_t child = fork();
    int status = 0;
    if (child == 0) handled = -1, MPI_Wtime();
    CHECK(child == 0 || (waitpid(child, &status, 0) == child && status == 0));
  } else if (handled == kRounds * kCalls) {
    longjmp(escape, 1);
  }
}

static void __attribute__((noinline)) wait_deeper(void) {
  volatile char room[4096];
  for (size_t i = 0; i < sizeof room; ++i) room[i] = 0;
  MPI_Barrier(WORLD);
  CHECK(room[0] == 0);
}

static void callbacks(void) {
  MPI_Errhandler handler;
  MPI_Comm_create_errhandler(on_error, &handler);
  MPI_Comm_set_errhandler(WORLD, handler);
  if (setjmp(escape) == 0) {
    while (handled >= 0) MPI_Comm_call_errhandler(WORLD, MPI_ERR_OTHER);
    _exit(0);
  }
  wait_deeper();
}

int main(int argc, char** argv) {
  const struct Scenario scenarios[] = {{"millions", millions},
                                       {"paused", paused},
                                       {"paused-regions", paused_regions},
                                       {"growing", growing},
                                       {"polling", polling},
                                       {"mixed", mixed},
                                       {"callbacks", callbacks},
                                       {NULL}};
  return run_scenario(argc, argv, scenarios);
}
