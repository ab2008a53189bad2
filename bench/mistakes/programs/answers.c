// Data-parallel training on groups of answers. The answers to one prompt are about equally long and
// lie together in the batch, so the rank that draws a long group holds up the others. The fix deals
// the answers out in turn, which gives each rank a part of every group.
#include <math.h>
#include <mpi.h>

#include "common.h"

enum { kSteps = 550, kGroup = 8, kShortest = 40, kDoublings = 5, kMaxTokens = 1400, kWidth = 8 };

static float tokens[kMaxTokens][kWidth];

PLACE static double attend(int length) {
  double sum = 0;
  for (int query = 0; query < length; ++query) {
    for (int key = 0; key <= query; ++key) {
      float score = 0;
      for (int i = 0; i < kWidth; ++i) score += tokens[query][i] * tokens[key][i];
      sum += expf(-score);
    }
  }
  return sum;
}

int main(int argc, char** argv) {
  const bool is_fixed = asks_for_fix(argc, argv);
  MPI_Init(&argc, &argv);
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  uint64_t state = 1;  // All ranks draw the same batches.
  for (int token = 0; token < kMaxTokens; ++token) {
    for (int i = 0; i < kWidth; ++i) tokens[token][i] = next_uniform(&state);
  }
  double total = 0;
  for (int step = 0; step < kSteps; ++step) {
    double loss = 0;
    for (int prompt = 0; prompt < ranks; ++prompt) {
      const double typical = kShortest * exp2(kDoublings * next_uniform(&state));
      for (int answer = 0; answer < kGroup; ++answer) {
        const int length = (int)(typical * (1 + 0.02 * next_uniform(&state)));
        if (rank == (is_fixed ? answer % ranks : prompt)) loss += attend(length);
      }
    }
    MPI_Allreduce(MPI_IN_PLACE, &loss, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    total += loss;
  }
  if (rank == 0) printf("%f\n", total);
  MPI_Finalize();
}
