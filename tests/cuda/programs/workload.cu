// CUDA programs whose counts are known. The first argument picks one.
#include <cuda_profiler_api.h>
#include <nvtx3/nvToolsExt.h>
#include <unistd.h>

#include <chrono>
#include <string>
#include <thread>
#include <vector>

#include "check.h"

constexpr int kElements = 1 << 20;
constexpr size_t kBytes = kElements * sizeof(float);

__global__ void saxpy(float factor, const float* x, float* y) {
  const size_t i = size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  y[i] += factor * x[i];
}

/// Fixed work of about 2 ns a round.
__global__ void iterate(float* y, int rounds) {
  float value = y[threadIdx.x];
  for (int i = 0; i < rounds; ++i) value = value * 0.999F + 0.5F;
  if (value < 0) y[threadIdx.x] = value;
}

__global__ void shuffle_locally(float* y, int seed) {
  float table[512];
  for (int i = 0; i < 512; ++i) table[(i * seed) % 512] = y[i];
  y[threadIdx.x] = table[(threadIdx.x * seed) % 512];
}

namespace {

float* x;
float* y;

double now_s() {
  const auto time = std::chrono::steady_clock::now().time_since_epoch();
  return std::chrono::duration<double>(time).count();
}

void allocate(size_t bytes = kBytes) {
  CHECK(cudaMalloc(&x, bytes));
  CHECK(cudaMalloc(&y, bytes));
  CHECK(cudaMemset(y, 0, bytes));
  const std::vector<float> ones(kElements, 1);
  CHECK(cudaMemcpy(x, ones.data(), kBytes, cudaMemcpyHostToDevice));
}

void print_result() {
  float first = 0;
  CHECK(cudaMemcpy(&first, y, sizeof first, cudaMemcpyDeviceToHost));
  std::printf("result %g\n", first);
}

void counts() {
  allocate();
  cudaStream_t side;
  CHECK(cudaStreamCreate(&side));
  for (int step = 0; step < 50; ++step) {
    nvtxRangePushA("step");
    for (int i = 0; i < 20; ++i) saxpy<<<kElements / 256, 256>>>(1, x, y);
    nvtxRangePushA("side");
    iterate<<<4, 64, 0, side>>>(x, 1000);
    nvtxRangePop();
    CHECK(cudaDeviceSynchronize());
    nvtxRangePop();
  }
  CHECK(cudaMemcpyAsync(x, y, kBytes / 2, cudaMemcpyDeviceToDevice, side));
  print_result();
}

void graph(int launches) {
  allocate();
  cudaStream_t stream;
  CHECK(cudaStreamCreate(&stream));
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  for (int i = 0; i < 100; ++i) saxpy<<<1, 32, 0, stream>>>(1, x, y);
  CHECK(cudaMemcpyAsync(x + 1024, y, 4096, cudaMemcpyDeviceToDevice, stream));
  cudaGraph_t captured;
  cudaGraphExec_t executable;
  CHECK(cudaStreamEndCapture(stream, &captured));
  CHECK(cudaGraphInstantiate(&executable, captured));
  nvtxRangePushA("replay");
  for (int i = 0; i < launches; ++i) CHECK(cudaGraphLaunch(executable, stream));
  nvtxRangePop();
  print_result();
}

/// Ten steps of two kernels that differ from step to step, over far more memory than L2 holds.
void phases(bool reset) {
  constexpr int kBlocks = 1 << 19;
  allocate(size_t{kBlocks} * 256 * sizeof(float));
  for (int step = 1; step <= 10; ++step) {
    if (step == 3 || step == 8) CHECK(cudaProfilerStart());
    nvtxRangePushA("step");
    saxpy<<<kBlocks - 1000 * step, 256>>>(1, x, y);
    iterate<<<64, 128>>>(x, 100 * step);
    nvtxRangePop();
    CHECK(cudaStreamSynchronize(nullptr));
    if (step == 4 || step == 8) CHECK(cudaProfilerStop());
  }
  print_result();
  if (reset) CHECK(cudaDeviceReset());
}

/// A fixed number of equal kernels, with a wait after each `batch`. Prints how long they took.
void steady(int rounds, int kernels, int batch, int host_us) {
  allocate();
  iterate<<<132, 128>>>(y, rounds);
  CHECK(cudaDeviceSynchronize());
  std::printf("ready\n");
  std::fflush(stdout);
  const double start_s = now_s();
  for (int i = 1; i <= kernels; ++i) {
    iterate<<<132, 128>>>(y, rounds);
    if (i % batch != 0) continue;
    CHECK(cudaDeviceSynchronize());
    nvtxRangePushA("prepare");
    for (const double end_s = now_s() + host_us * 1e-6; now_s() < end_s;) {
    }
    nvtxRangePop();
  }
  CHECK(cudaDeviceSynchronize());
  std::printf("seconds %f\n", now_s() - start_s);
}

/// Takes a context, and after a line on standard input keeps the GPU busy.
void hog(double seconds) {
  allocate();
  std::printf("ready\n");
  std::fflush(stdout);
  if (std::getchar() == EOF) return;
  for (const double end_s = now_s() + seconds; now_s() < end_s;) {
    for (int i = 0; i < 4; ++i) iterate<<<132, 128>>>(y, 2'000'000);
    CHECK(cudaDeviceSynchronize());
  }
}

void threads(int launches, bool abandon) {
  allocate();
  std::vector<std::thread> workers;
  for (int t = 0; t < 4; ++t) {
    workers.emplace_back([=] {
      for (int i = 0; abandon || i < launches; ++i)
        iterate<<<1, 32, 0, cudaStreamPerThread>>>(y, 1);
    });
  }
  if (abandon) usleep(300'000);
  for (std::thread& worker : workers) abandon ? worker.detach() : worker.join();
  if (!abandon) CHECK(cudaDeviceSynchronize());
}

void local() {
  allocate();
  for (int i = 0; i < 20; ++i) shuffle_locally<<<64, 256>>>(y, 7);
  print_result();
}

}  // namespace

int main(int argc, char** argv) {
  const std::string mode = argc > 1 ? argv[1] : "";
  const auto number = [&](int index) { return index < argc ? std::atoi(argv[index]) : 0; };
  if (mode == "counts") counts();
  if (mode == "graph") graph(number(2));
  if (mode == "phases") phases(number(2) != 0);
  if (mode == "steady") steady(number(2), number(3), number(4), number(5));
  if (mode == "hog") hog(number(2));
  if (mode == "threads") threads(number(2), false);
  if (mode == "abandon") threads(0, true);
  if (mode == "local") local();
  if (mode == "_exit") threads(number(2), false), _exit(0);
  return x != nullptr ? 0 : 2;
}
