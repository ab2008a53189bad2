// ranks STEPS: in each step rank R launches R + 1 kernels and copies 8 bytes; then all reduce them.
// With a second argument, rank 0 leaves the GPU alone.
#include <mpi.h>

#include "check.h"

__global__ void advance(double* value) {
  double next = *value;
  for (int i = 0; i < 20'000; ++i) next = next * 0.5 + 1;
  *value = next;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  double* value = nullptr;
  if (rank > 0 || argc < 3) {
    CHECK(cudaMalloc(&value, sizeof(double)));
    CHECK(cudaMemset(value, 0, sizeof(double)));
  }
  double sum = 0;
  for (int step = 0; step < std::atoi(argv[1]); ++step) {
    sum = 0;
    if (value != nullptr) {
      for (int i = 0; i <= rank; ++i) advance<<<1, 1>>>(value);
      CHECK(cudaMemcpy(&sum, value, sizeof sum, cudaMemcpyDeviceToHost));
    }
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  }
  if (rank == 0) std::printf("result %g\n", sum);
  MPI_Finalize();
}
