// Two workers render each frame, and the main thread then announces the next. A worker that finds
// nothing to do sleeps for 10 ms and looks again. The fix waits on a condition variable.
#include <pthread.h>
#include <unistd.h>

#include "common.h"

enum { kWorkers = 2, kFrames = 230, kRows = 120, kColumns = 400, kDepth = 100, kNapUs = 10000 };

static bool is_fixed;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t announced = PTHREAD_COND_INITIALIZER;
static pthread_cond_t rendered = PTHREAD_COND_INITIALIZER;
static int current_frame = -1;
static int busy_workers;
static long brightness;

PLACE static void await_frame(int frame) {
  pthread_mutex_lock(&lock);
  while (current_frame < frame) {
    if (is_fixed) {
      pthread_cond_wait(&announced, &lock);
    } else {
      pthread_mutex_unlock(&lock);
      usleep(kNapUs);
      pthread_mutex_lock(&lock);
    }
  }
  pthread_mutex_unlock(&lock);
}

// Lyapunov's picture of the logistic map, which costs the same for every pixel.
static long render_rows(int frame, int first_row) {
  long sum = 0;
  for (int row = first_row; row < kRows; row += kWorkers) {
    for (int column = 0; column < kColumns; ++column) {
      const double rates[] = {3 + (double)row / kRows, 3 + (double)column / kColumns};
      double value = (frame + 1.0) / (kFrames + 2);
      for (int i = 0; i < kDepth; ++i) value *= rates[i % 2] * (1 - value);
      sum += (long)(255 * value);
    }
  }
  return sum;
}

static void* work(void* number) {
  for (int frame = 0; frame < kFrames; ++frame) {
    await_frame(frame);
    const long sum = render_rows(frame, (int)(uintptr_t)number);
    pthread_mutex_lock(&lock);
    brightness += sum;
    if (--busy_workers == 0) pthread_cond_signal(&rendered);
    pthread_mutex_unlock(&lock);
  }
  return NULL;
}

int main(int argc, char** argv) {
  is_fixed = asks_for_fix(argc, argv);
  pthread_t workers[kWorkers];
  for (uintptr_t i = 0; i < kWorkers; ++i) pthread_create(&workers[i], NULL, work, (void*)i);
  pthread_mutex_lock(&lock);
  for (int frame = 0; frame < kFrames; ++frame) {
    current_frame = frame;
    busy_workers = kWorkers;
    pthread_cond_broadcast(&announced);
    while (busy_workers > 0) pthread_cond_wait(&rendered, &lock);
  }
  pthread_mutex_unlock(&lock);
  for (int i = 0; i < kWorkers; ++i) pthread_join(workers[i], NULL);
  printf("%ld\n", brightness);
}
