// A library whose results are wrong if any of its calls reaches another runtime than the rest.
#include <omp.h>

static int marks[64];

/// Its last call, which ends the loop, is a tail call.
void mark_all(void) {
#pragma omp for schedule(dynamic)
  for (int i = 0; i < 64; ++i) ++marks[i];
}

/// Calls `inner`, which may be another library's, from every thread.
int team_numbers(void (*inner)(void)) {
  int seen = 0;
#pragma omp parallel num_threads(3) reduction(| : seen)
  {
    seen |= 1 << omp_get_thread_num();
#pragma omp barrier
    if (inner != 0) {
#pragma omp critical
      inner();
    }
    mark_all();
  }
  return seen;
}

int marks_made(void) {
  int sum = 0;
  for (int i = 0; i < 64; ++i) sum += marks[i];
  return sum;
}

#ifdef AT_LOAD
/// The loader's lock is held meanwhile.
__attribute__((constructor)) static void run_at_load(void) {
#pragma omp parallel num_threads(2)
  if (omp_get_thread_num() == 1) team_numbers(0);
}
#endif
