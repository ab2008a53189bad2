// A library that is linked against nothing, so that its references have no version and get glibc's
// oldest condition variables. Like a runtime, it keeps threads that only sleep.
#include <pthread.h>
#include <time.h>

static void* sleep_in_turns(void* unused) {
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  pthread_cond_t never = PTHREAD_COND_INITIALIZER;
  pthread_mutex_lock(&mutex);
  for (;;) {
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += (until.tv_nsec + 50000000) / 1000000000;
    until.tv_nsec = (until.tv_nsec + 50000000) % 1000000000;
    pthread_cond_timedwait(&never, &mutex, &until);
  }
  return unused;
}

void start_sleepers(int count) {
  pthread_t thread;
  while (count-- > 0) pthread_create(&thread, NULL, sleep_in_turns, NULL);
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static int value;

static void* announce(void* unused) {
  pthread_mutex_lock(&mutex);
  value = 42;
  pthread_cond_signal(&changed);
  pthread_mutex_unlock(&mutex);
  return unused;
}

int wait_without_version(void) {
  pthread_t thread;
  pthread_mutex_lock(&mutex);
  pthread_create(&thread, NULL, announce, NULL);
  while (value == 0) pthread_cond_wait(&changed, &mutex);
  pthread_mutex_unlock(&mutex);
  pthread_join(thread, NULL);
  return value;
}
