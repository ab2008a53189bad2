// Adam on a layer most of whose units die at once. With no gradient their moments decay into
// denormals, where rounding holds them for good. The fix flushes denormals to zero.
//
// Recent AMD cores pay for denormals mainly in divisions and square roots, which Adam is made of.
// On Intel's the slow job takes far longer.
#include <math.h>

#include "common.h"

enum { kSteps = 1250000, kWeights = 1024, kLivingWeights = 32 };

static const float kMeanDecay = 0.9F;
static const float kSquareDecay = 0.99F;

static float weights[kWeights], gradients[kWeights], means[kWeights], squares[kWeights];

static void flush_denormals(void) {
#ifdef __x86_64__
  const unsigned results_and_operands = 0x8040;
  __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | results_and_operands);
#else
  const unsigned flush_to_zero = 1U << 24;
  __builtin_aarch64_set_fpcr(__builtin_aarch64_get_fpcr() | flush_to_zero);
#endif
}

PLACE static void adam_step(int step) {
  const float mean_bias = 1 - powf(kMeanDecay, (float)step);
  const float square_bias = 1 - powf(kSquareDecay, (float)step);
  for (int i = 0; i < kWeights; ++i) {
    means[i] = kMeanDecay * means[i] + (1 - kMeanDecay) * gradients[i];
    squares[i] = kSquareDecay * squares[i] + (1 - kSquareDecay) * gradients[i] * gradients[i];
    weights[i] -= 1e-3F * (means[i] / mean_bias / (sqrtf(squares[i] / square_bias) + 1e-8F));
  }
}

int main(int argc, char** argv) {
  if (asks_for_fix(argc, argv)) flush_denormals();
  uint64_t state = 1;
  for (int i = 0; i < kWeights; ++i) means[i] = squares[i] = 1e-3F;
  for (int step = 1; step <= kSteps; ++step) {
    for (int i = 0; i < kLivingWeights; ++i) gradients[i] = weights[i] - next_uniform(&state);
    adam_step(step);
  }
  printf("%f\n", weights[0]);
}
