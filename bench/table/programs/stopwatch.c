// Runs a command as `env` does, and prints `@ process WALL_NS CPU_NS PEAK_BYTES` for it. The
// figures leave out any launcher, and no larger parent's memory is counted as the child's peak.
//
//   stopwatch [NAME=VALUE]... COMMAND...
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static long now_ns(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000 + time.tv_nsec;
}

static long ns_of(struct timeval time) { return time.tv_sec * 1000000000 + time.tv_usec * 1000; }

int main(int count, char** words) {
  int first = 1;
  while (first < count && words[first][0] != '/' && strchr(words[first], '=') != NULL) {
    putenv(words[first++]);
  }
  if (first == count) return 2;

  const long start = now_ns();
  const pid_t child = fork();
  if (child == 0) {
    execvp(words[first], words + first);
    perror(words[first]);
    _exit(127);
  }
  int status = 0;
  struct rusage usage;
  if (wait4(child, &status, 0, &usage) != child) return 1;
  printf("@ process %ld %ld %ld\n", now_ns() - start, ns_of(usage.ru_utime) + ns_of(usage.ru_stime),
         usage.ru_maxrss * 1024);
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
