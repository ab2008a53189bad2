// Prices an option by Monte Carlo on OpenMP threads. All draw from rand(), whose state is behind a
// lock in libc. The fix gives each path a state of its own.
#include <math.h>

#include "common.h"

enum { kPaths = 48000, kDays = 250, kRefinements = 4 };

static bool is_fixed;

static double draw(unsigned* state) {
  return ((is_fixed ? rand_r(state) : rand()) + 0.5) / (RAND_MAX + 1.0);
}

static double draw_normal(unsigned* state) {
  const double radius = sqrt(-2 * log(draw(state)));
  return radius * cos(2 * M_PI * draw(state));
}

// The mean price over the path. Its volatility rises as it falls, and is taken at midday.
PLACE static double simulate_path(unsigned state) {
  double price = 100;
  double sum = 0;
  for (int day = 0; day < kDays; ++day) {
    const double shock = draw_normal(&state);
    const double opening = price;
    for (int i = 0; i < kRefinements; ++i) {
      const double volatility = 0.012 * pow((opening + price) / 200, -0.3);
      price = opening * exp(volatility * (shock - volatility / 2));
    }
    sum += price;
  }
  return sum / kDays;
}

int main(int argc, char** argv) {
  is_fixed = asks_for_fix(argc, argv);
  double payoff = 0;
#pragma omp parallel for schedule(dynamic, 500) reduction(+ : payoff)
  for (unsigned path = 0; path < kPaths; ++path) payoff += fmax(simulate_path(path) - 100, 0);
  printf("%f\n", payoff / kPaths);
}
