// Two threads look for the read that is nearest to a gene. Each holds the lock of the best result
// while it aligns a read, so they take turns. The fix locks only to compare and store.
#include <pthread.h>

#include "common.h"

enum { kThreads = 2, kReadsEach = 1000, kBases = 900 };

static bool is_fixed;
static char gene[kBases];
static pthread_mutex_t best_lock = PTHREAD_MUTEX_INITIALIZER;
static int best_distance = kBases;

static int least(int a, int b) { return a < b ? a : b; }

static void draw_bases(char* bases, uint64_t* state) {
  for (int i = 0; i < kBases; ++i) bases[i] = "ACGT"[(int)(4 * next_uniform(state))];
}

PLACE static int edit_distance(const char* read) {
  int row[kBases + 1];
  for (int j = 0; j <= kBases; ++j) row[j] = j;
  for (int i = 0; i < kBases; ++i) {
    int diagonal = row[0]++;
    for (int j = 0; j < kBases; ++j) {
      const int replaced = diagonal + (read[i] != gene[j]);
      diagonal = row[j + 1];
      row[j + 1] = least(replaced, least(diagonal, row[j]) + 1);
    }
  }
  return row[kBases];
}

static void* search(void* seed) {
  uint64_t state = (uintptr_t)seed;
  char read[kBases];
  for (int i = 0; i < kReadsEach; ++i) {
    draw_bases(read, &state);
    if (is_fixed) {
      const int distance = edit_distance(read);
      pthread_mutex_lock(&best_lock);
      best_distance = least(best_distance, distance);
    } else {
      pthread_mutex_lock(&best_lock);
      best_distance = least(best_distance, edit_distance(read));
    }
    pthread_mutex_unlock(&best_lock);
  }
  return NULL;
}

int main(int argc, char** argv) {
  is_fixed = asks_for_fix(argc, argv);
  uint64_t state = kThreads;
  draw_bases(gene, &state);
  pthread_t threads[kThreads];
  for (uintptr_t i = 0; i < kThreads; ++i) pthread_create(&threads[i], NULL, search, (void*)i);
  for (int i = 0; i < kThreads; ++i) pthread_join(threads[i], NULL);
  printf("%d\n", best_distance);
}
