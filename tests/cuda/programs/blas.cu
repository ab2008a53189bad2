// 25 matrix products.
#include <cublas_v2.h>

#include <vector>

#include "check.h"

int main() {
  constexpr int kSide = 1024;
  constexpr size_t kBytes = sizeof(float) * kSide * kSide;
  std::vector<float> host(kSide * kSide, 1);
  float* input;
  float* output;
  CHECK(cudaMalloc(&input, kBytes));
  CHECK(cudaMalloc(&output, kBytes));
  CHECK(cudaMemcpy(input, host.data(), kBytes, cudaMemcpyHostToDevice));
  cublasHandle_t handle;
  CHECK(cublasCreate(&handle));
  const float one = 1;
  const float zero = 0;
  for (int i = 0; i < 25; ++i) {
    CHECK(cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, kSide, kSide, kSide, &one, input, kSide,
                      input, kSide, &zero, output, kSide));
  }
  CHECK(cudaMemcpy(host.data(), output, kBytes, cudaMemcpyDeviceToHost));
  std::printf("result %g\n", host[0]);
}
