// Prints the nanoseconds that one empty kernel takes: the best of many short rounds.
#include <Kokkos_Core.hpp>
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <string>
#include <vector>

namespace {

double best_ns_per_kernel(const std::vector<std::string>& labels) {
  constexpr int kRounds = 40;
  constexpr size_t kKernels = 20'000;
  const Kokkos::RangePolicy<Kokkos::Serial> nothing(0, 0);
  double best_ns = 1e9;
  for (int round = 0; round < kRounds; ++round) {
    const auto start = std::chrono::steady_clock::now();
    for (size_t done = 0; done < kKernels; done += labels.size()) {
      for (const std::string& label : labels) Kokkos::parallel_for(label, nothing, [](int) {});
    }
    const std::chrono::duration<double, std::nano> took = std::chrono::steady_clock::now() - start;
    best_ns = std::min(best_ns, took.count() / kKernels);
  }
  return best_ns;
}

}  // namespace

int main(int argc, char** argv) {
  Kokkos::initialize(argc, argv);
  std::vector<std::string> many(50);
  for (size_t i = 0; i < many.size(); ++i) many[i] = "Solver::Level::smooth_" + std::to_string(i);
  const double one_ns = best_ns_per_kernel({"empty"});
  std::printf("kernel_ns %.1f %.1f\n", one_ns, best_ns_per_kernel(many));
  Kokkos::finalize();
}
