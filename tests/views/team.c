// Usage: team THREADS MILLISECONDS
// Each thread works for so much CPU time, while the main thread waits for them.
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

static long milliseconds;

static void* work(void* unused) {
  struct timespec used = {0, 0};
  while (used.tv_sec * 1000 + used.tv_nsec / 1000000 < milliseconds) {
    for (volatile long round = 0; round < 200000; ++round) continue;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  }
  return unused;
}

int main(int argc, char** argv) {
  pthread_t threads[64];
  const long count = argc == 3 ? strtol(argv[1], NULL, 10) : 0;
  if (count < 1 || count > 64) return 2;
  milliseconds = strtol(argv[2], NULL, 10);
  for (long i = 0; i < count; ++i) {
    if (pthread_create(&threads[i], NULL, work, NULL) != 0) return 1;
  }
  for (long i = 0; i < count; ++i) pthread_join(threads[i], NULL);
  return 0;
}
