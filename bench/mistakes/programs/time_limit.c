// Integrates a chain of reactions under a limit on its CPU time. It asks clock(), which is a system
// call, at every step. The fix asks at every 500th.
#include <time.h>

#include "common.h"

enum { kSteps = 4000000, kSpecies = 256, kLimitSeconds = 3600 };

PLACE static bool is_out_of_time(void) { return clock() / CLOCKS_PER_SEC > kLimitSeconds; }

static void react(double* amounts) {
  double inflow = 0.5;
  for (int i = 0; i < kSpecies; ++i) {
    const double outflow = amounts[i] / (1 + amounts[i]);
    amounts[i] += 1e-5 * (inflow - outflow);
    inflow = outflow;
  }
}

int main(int argc, char** argv) {
  const int check_every = asks_for_fix(argc, argv) ? 500 : 1;
  double amounts[kSpecies];
  for (int i = 0; i < kSpecies; ++i) amounts[i] = 1 + i;
  for (int step = 0; step < kSteps; ++step) {
    if (step % check_every == 0 && is_out_of_time()) return 1;
    react(amounts);
  }
  printf("%f\n", amounts[kSpecies - 1]);
}
