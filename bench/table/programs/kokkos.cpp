// Empty serial kernels; see rounds.h. Pausing Kokkos's tools is the way round one, so what is added
// includes all that Kokkos itself spends once it has a tool.
#include <Kokkos_Core.hpp>
#include <string>

#include "rounds.h"

namespace {

using bench::Way;
namespace tools = Kokkos::Tools::Experimental;

template <Way kWay>
void launch(const std::vector<std::string>& labels) {
  const Kokkos::RangePolicy<Kokkos::Serial> nothing(0, 0);
  if (kWay != Way::tool) tools::pause_tools();
  for (size_t done = 0; done < bench::kStepsInBurst; done += labels.size()) {
    for (const std::string& label : labels) {
      BENCH_TIMED(kWay, Kokkos::parallel_for(label, nothing, [](int) {}));
    }
  }
  if (kWay != Way::tool) tools::resume_tools();
}

}  // namespace

int main(int argc, char** argv) {
  Kokkos::initialize(argc, argv);
  const bench::Rounds rounds(argc, argv);
  const std::vector<std::string> one = {"empty"};
  std::vector<std::string> many(50);
  for (size_t i = 0; i < many.size(); ++i) many[i] = "Solver::Level::smooth_" + std::to_string(i);
  rounds.measure("kernel", [&]<Way kWay>() { launch<kWay>(one); });
  rounds.measure("labels", [&]<Way kWay>() { launch<kWay>(many); });
  Kokkos::finalize();
}
