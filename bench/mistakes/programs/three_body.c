// Sums a three-body energy over all triples of atoms, at each step of a slow expansion.
// OMP_SCHEDULE says how the threads share the outer loop.
#include "common.h"

enum { kSteps = 40, kAtoms = 450 };

static double distances[kAtoms][kAtoms];

// Of the triples whose last atom this is. Each is screened by the one before it.
PLACE static double triple_energy_of(int i, double scale) {
  double energy = 0;
  double screening = 1;
  for (int j = 0; j < i; ++j) {
    for (int k = 0; k < j; ++k) {
      const double product = scale * distances[i][j] * distances[i][k] * distances[j][k];
      screening = 1 / (1 + product * screening);
      energy += screening;
    }
  }
  return energy;
}

PLACE static double triple_energy(double scale) {
  double energy = 0;
#pragma omp parallel for schedule(runtime) reduction(+ : energy)
  for (int i = 0; i < kAtoms; ++i) energy += triple_energy_of(i, scale);
  return energy;
}

int main(void) {
  uint64_t state = 1;
  for (int i = 0; i < kAtoms; ++i) {
    for (int j = 0; j < i; ++j) distances[i][j] = 1 + 9 * next_uniform(&state);
  }
  for (int step = 0; step < kSteps; ++step) printf("%f\n", triple_energy(1 + 1e-3 * step));
}
