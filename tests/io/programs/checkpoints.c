// checkpoints COUNT COMPUTE_MS KB [numbered|same|temporary]: computes, and then writes and syncs a
// checkpoint in the working directory. Prints when each began and ended, in Unix time.
#define _GNU_SOURCE
#include <fcntl.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "check.h"

static double seconds(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec + now.tv_nsec * 1e-9;
}

static void write_checkpoint(int step, const char* naming, const char* state, long bytes) {
  char name[32] = "state.chk";
  if (strcmp(naming, "numbered") == 0) snprintf(name, sizeof name, "state-%03d.chk", step);
  if (strcmp(naming, "temporary") == 0) strcpy(name, "state-XXXXXX");
  const int file = strcmp(naming, "temporary") == 0 ? mkstemp(name) : creat(name, 0644);
  CHECK(write(file, state, bytes) == bytes && fsync(file) == 0 && close(file) == 0);
}

int main(int count, char** words) {
  CHECK(count == 5);
  const long bytes = atol(words[3]) << 10;
  char* state = memset(malloc(bytes), 1, bytes);
  FILE* progress = fopen("progress.log", "w");
  for (int step = 0; step < atoi(words[1]); ++step) {
    const double until_s = seconds(CLOCK_THREAD_CPUTIME_ID) + atof(words[2]) / 1000;
    while (seconds(CLOCK_THREAD_CPUTIME_ID) < until_s) continue;
    const double start_s = seconds(CLOCK_REALTIME);
    write_checkpoint(step, words[4], state, bytes);
    printf("%.6f %.6f\n", start_s, seconds(CLOCK_REALTIME));
    fprintf(progress, "step %d\n", step);
    fflush(progress);
  }
  free(state);
  return fclose(progress);
}
