// Two threads take two locks in opposite orders.
#include <pthread.h>
#include <unistd.h>

static pthread_mutex_t accounts = PTHREAD_MUTEX_INITIALIZER, journal = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both_hold_one;

static void* transfer(void* none) {
  pthread_mutex_lock(&accounts);
  pthread_barrier_wait(&both_hold_one);
  pthread_mutex_lock(&journal);  // transfer
  return none;
}

static void* audit(void* none) {
  pthread_mutex_lock(&journal);
  pthread_barrier_wait(&both_hold_one);
  pthread_mutex_lock(&accounts);  // audit
  return none;
}

int main(void) {
  pthread_t threads[2];
  pthread_barrier_init(&both_hold_one, NULL, 2);
  pthread_create(&threads[0], NULL, transfer, NULL);
  pthread_create(&threads[1], NULL, audit, NULL);
  return pthread_join(threads[0], NULL);
}
