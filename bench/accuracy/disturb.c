// Preloaded into the ranks of any program. On a timer it reads the main thread's own clocks, which
// give the benchmark its ground truth, and on one rank it may take time from the program.
//
// DISTURB_LOG=PREFIX: PREFIX.RANK gets a line for each tick: Unix time, the thread's CPU time, and
// the time taken so far.
// DISTURB="KIND RANK START END SHARE": between two Unix times, takes a share of the rank's time by
// sleeping (sleep), touching fresh pages (faults) or computing (spin).
#define _GNU_SOURCE
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { kTickNs = 7300000, kMostTicks = 20000, kFreshBytes = 256 << 10, kPageBytes = 4096 };

static struct { double time, cpu, taken; } ticks[kMostTicks];
static int tick_count;
static char kind[16];
static double start, end, share, taken;
static char log_path[4096];
static timer_t timer;
static pid_t owner;

static double clock_seconds(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static void touch_fresh_pages(void) {
  volatile char* memory =
      mmap(NULL, kFreshBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return;
  for (int at = 0; at < kFreshBytes; at += kPageBytes) memory[at] = 1;
  munmap((void*)memory, kFreshBytes);
}

static void take(double seconds) {
  const double began = clock_seconds(CLOCK_REALTIME);
  if (strcmp(kind, "sleep") == 0) nanosleep(&(struct timespec){0, (long)(seconds * 1e9)}, NULL);
  while (clock_seconds(CLOCK_REALTIME) < began + seconds) {
    if (strcmp(kind, "faults") == 0) touch_fresh_pages();
  }
  taken += clock_seconds(CLOCK_REALTIME) - began;
}

static void on_tick(int signal_number) {
  (void)signal_number;
  const int saved_errno = errno;
  const double now = clock_seconds(CLOCK_REALTIME);
  if (now >= start && now < end) take(share * kTickNs * 1e-9);
  if (tick_count < kMostTicks) {
    ticks[tick_count].time = clock_seconds(CLOCK_REALTIME);
    ticks[tick_count].cpu = clock_seconds(CLOCK_THREAD_CPUTIME_ID);
    ticks[tick_count++].taken = taken;
  }
  errno = saved_errno;
}

__attribute__((constructor)) static void begin(void) {
  const char* rank = getenv("OMPI_COMM_WORLD_RANK");
  const char* prefix = getenv("DISTURB_LOG");
  const char* plan = getenv("DISTURB");
  if (rank == NULL || prefix == NULL) return;
  char victim[16] = "";
  if (plan == NULL ||
      sscanf(plan, "%15s %15s %lf %lf %lf", kind, victim, &start, &end, &share) != 5 ||
      strcmp(victim, rank) != 0) {
    end = 0;
  }
  snprintf(log_path, sizeof log_path, "%s.%s", prefix, rank);
  sigaction(SIGRTMIN + 3, &(struct sigaction){.sa_handler = on_tick, .sa_flags = SA_RESTART}, NULL);
  struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGRTMIN + 3};
  event._sigev_un._tid = gettid();
  if (timer_create(CLOCK_MONOTONIC, &event, &timer) != 0) return;
  timer_settime(timer, 0, &(struct itimerspec){{0, kTickNs}, {0, kTickNs}}, NULL);
  owner = getpid();
}

__attribute__((destructor)) static void finish(void) {
  if (owner != getpid()) return;
  timer_delete(timer);
  FILE* log = fopen(log_path, "w");
  if (log == NULL) return;
  for (int i = 0; i < tick_count; ++i) {
    fprintf(log, "%.6f %.6f %.6f\n", ticks[i].time, ticks[i].cpu, ticks[i].taken);
  }
  fclose(log);
}
