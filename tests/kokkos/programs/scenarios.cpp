// A Kokkos program for any version and back end. Its first argument names what it does.
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <Kokkos_Core.hpp>
#include <csignal>
#include <cstdio>
#include <ctime>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "probes/kokkos/abi.h"

namespace abi_facts {
using namespace lagline::kokkos;
static_assert(sizeof(SpaceHandle) == sizeof(Kokkos_Profiling_SpaceHandle));
static_assert(sizeof(ToolSettings) == sizeof(Kokkos_Tools_ToolSettings));
static_assert(sizeof(ToolActions) == sizeof(Kokkos_Tools_ToolProgrammingInterface));
static_assert(sizeof(TuningValue) == sizeof(Kokkos_Tools_VariableValue));
using Type = Kokkos::Tools::Experimental::DeviceType;
constexpr bool on_device(Type type) { return is_accelerator(static_cast<uint32_t>(type) << 24); }
static_assert(on_device(Type::Cuda) && on_device(Type::HIP) && on_device(Type::SYCL));
static_assert(!on_device(Type::Serial) && !on_device(Type::OpenMP) && !on_device(Type::Threads));
}  // namespace abi_facts

namespace profiling = Kokkos::Profiling;
using Vector = Kokkos::View<double*>;

constexpr int kMegabyteOfDoubles = 1'000'000 / sizeof(double);

void sleep_ms(int milliseconds) { usleep(1000 * milliseconds); }

void empty_kernel(const std::string& label) {
  Kokkos::parallel_for(label, 1, KOKKOS_LAMBDA(int){});
}

void named_fence(const std::string& label) {
#if KOKKOS_VERSION >= 30500
  Kokkos::DefaultExecutionSpace().fence(label);
#else
  // This version has the hooks, but its own fences do not call them.
  uint64_t id = 0;
  Kokkos::Tools::beginFence(label, 0, &id);
  Kokkos::Tools::endFence(id);
#endif
}

double one_step(const Vector& x, const Vector& y) {
  const int size = x.extent(0);
  profiling::pushRegion("step");
  for (int i = 0; i < 3; ++i) {
    Kokkos::parallel_for(
        "axpy", size, KOKKOS_LAMBDA(int j) { y(j) += 2 * x(j); });
  }
  profiling::pushRegion("norm");
  double sum = 0;
  Kokkos::parallel_reduce(
      "dot", size, KOKKOS_LAMBDA(int j, double& part) { part += y(j); }, sum);
  sleep_ms(2);
  profiling::popRegion();
  named_fence("end of step");
  profiling::popRegion();
  return sum;
}

void every_hook() {
  Kokkos::Tools::declareMetadata("mesh", "coarse");
  const Vector x("x", kMegabyteOfDoubles);
  const Vector y("y", kMegabyteOfDoubles);
  const Kokkos::View<double*, Kokkos::HostSpace> saved("saved", kMegabyteOfDoubles);
  Kokkos::deep_copy(x, 1.0);
  uint32_t first = 0;
  uint32_t second = 0;
  profiling::createProfileSection("first", &first);
  profiling::createProfileSection("second", &second);
  double sum = 0;
  for (int step = 0; step < 10; ++step) {
    profiling::startSection(first);
    sum += one_step(x, y);
    profiling::startSection(second);
    profiling::stopSection(first);
    if (step % 2 == 0) Kokkos::deep_copy(saved, y);
    profiling::stopSection(second);
    if (step % 5 == 0) profiling::markEvent("checkpoint");
  }
  profiling::destroyProfileSection(first);
  profiling::destroyProfileSection(second);
  Kokkos::parallel_scan(
      "prefix", 100, KOKKOS_LAMBDA(int j, double& part, bool last) {
        if (last) x(j) = part;
        part += 1;
      });
  std::printf("sum %.0f\n", sum);
}

/// Holds 1, 8, 1, 5 and 3 MB in turn.
void memory() {
  const Vector base("base", kMegabyteOfDoubles);
  sleep_ms(150);
  {
    const Vector first("pair", 2 * kMegabyteOfDoubles);
    const Vector second("pair", 2 * kMegabyteOfDoubles);
    const Vector work("work", 3 * kMegabyteOfDoubles);
    sleep_ms(150);
  }
  sleep_ms(150);
  Kokkos::kokkos_malloc("lost", 2'000'000);
  const Vector late("work", 2 * kMegabyteOfDoubles);
}

/// Frees in another order than it allocates, and more at a time than are followed.
void many_allocations(size_t count) {
  std::vector<void*> blocks(count);
  for (void*& block : blocks) block = Kokkos::kokkos_malloc<Kokkos::HostSpace>("block", 8);
  for (size_t i = 0; i < count; ++i) {
    Kokkos::kokkos_free<Kokkos::HostSpace>(blocks[i * 7919 % count]);
  }
}

void odd_frees() {
  const auto space = profiling::make_space_handle("Odd");
  static char places[2];
  profiling::deallocateData(space, "stranger", &places[0], 64);
  profiling::allocateData(space, "known", &places[1], 100);
  profiling::deallocateData(space, "known", &places[1], 0);
}

void distinct_labels(int count) {
  const auto space = profiling::make_space_handle("Host");
  for (int i = 0; i < count; ++i) {
    const std::string label = "label " + std::to_string(i);
    empty_kernel(label);
    profiling::allocateData(space, label, &count, 8);
    profiling::deallocateData(space, label, &count, 8);
  }
}

void missing_pops() {
  for (int i = 0; i < 100; ++i) {
    profiling::pushRegion("leaky");
    empty_kernel("inner");
  }
}

/// As a serial backend would announce them. A threaded one makes calls within each kernel.
void brief_kernels() {
  for (int i = 0; i < 1'000'000; ++i) {
    profiling::pushRegion("element");
    uint64_t id = 0;
    Kokkos::Tools::beginParallelFor("assemble", 0, &id);
    Kokkos::Tools::endParallelFor(id);
    profiling::popRegion();
  }
  named_fence("done");
}

void pop_on_another_thread() {
  profiling::pushRegion("handed over");
  std::thread(profiling::popRegion).join();
  empty_kernel("inner");
}

void extra_pop() {
  profiling::popRegion();
  empty_kernel("inner");
}

/// What a back end for a GPU announces, with no GPU behind it.
void untraced_device() {
  uint64_t id = 0;
  profiling::beginParallelFor("remote", static_cast<uint32_t>(abi_facts::Type::HIP) << 24, &id);
  profiling::endParallelFor(id);
  profiling::beginDeepCopy(profiling::make_space_handle("HIP"), "there", &id,
                           profiling::make_space_handle("Host"), "here", &id, 1000);
  profiling::endDeepCopy();
}

void forked() {
  const Vector before("before", 100);
  empty_kernel("in parent");
  const auto space = profiling::make_space_handle("Host");
  if (const pid_t child = fork()) {
    waitpid(child, nullptr, 0);
    return;
  }
  profiling::markEvent("in child");
  profiling::allocateData(space, "child's", &space, 24);
  std::exit(0);
}

template <class Hook>
Hook hook(const char* name) {
  return reinterpret_cast<Hook>(dlsym(RTLD_DEFAULT, name));
}

void print_fencing() {
  Kokkos_Tools_ToolSettings settings{};
  settings.requires_global_fencing = true;
  hook<Kokkos_Tools_requestToolSettingsFunction>("kokkosp_request_tool_settings")(1, &settings);
  std::printf("fencing %d\n", settings.requires_global_fencing);
}

/// Asks for a tile that suits a size. A Kokkos built without tuning would call no hook.
void tuning() {
  namespace tuner = Kokkos::Tools::Experimental;
  tuner::VariableInfo info{};
  info.type = tuner::ValueType::kokkos_value_int64;
  info.valueQuantity = tuner::CandidateValueType::kokkos_value_unbounded;
#ifdef KOKKOS_ENABLE_TUNING
  auto size = tuner::make_variable_value(tuner::declare_input_type("size", info), int64_t{21});
  auto tile = tuner::make_variable_value(tuner::declare_output_type("tile", info), int64_t{1});
  const size_t context = tuner::get_new_context_id();
  tuner::begin_context(context);
  tuner::declare_optimization_goal(context, {tile.type_id, Kokkos_Tools_Maximize});
  tuner::set_input_values(context, 1, &size);
  tuner::request_output_values(context, 1, &tile);
  tuner::set_input_values(context, 1, &tile);
  tuner::end_context(context);
#else
  const auto size = tuner::make_variable_value(1, int64_t{21});
  auto tile = tuner::make_variable_value(2, int64_t{1});
  hook<tuner::inputTypeDeclarationFunction>("kokkosp_declare_input_type")("size", 1, &info);
  hook<tuner::outputTypeDeclarationFunction>("kokkosp_declare_output_type")("tile", 2, &info);
  hook<tuner::contextBeginFunction>("kokkosp_begin_context")(1);
  hook<tuner::optimizationGoalDeclarationFunction>("kokkosp_declare_optimization_goal")(
      1, {2, Kokkos_Tools_Maximize});
  hook<tuner::requestValueFunction>("kokkosp_request_values")(1, 1, &size, 1, &tile);
  hook<tuner::contextEndFunction>("kokkosp_end_context")(1, tile);
#endif
  std::printf("tile %ld\n", static_cast<long>(tile.value.int_value));
}

/// Labels that begin alike follow each other in changing orders, from one buffer and one place.
void similar_labels() {
  std::string label;
  for (int i = 0; i < 600; ++i) {
    label.assign("smooth").resize(4 + i * i % 3 + i / 300);
    profiling::pushRegion(i % 4 == 0 ? label : "outer");
    empty_kernel(label);
    profiling::popRegion();
  }
}

/// Work that is paced by the thread's CPU clock, and so is steady on a noisy machine.
void burn(const char* label, long microseconds) {
  const auto cpu_us = [] {
    timespec now{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1'000'000 + now.tv_nsec / 1000;
  };
  Kokkos::parallel_for(label, Kokkos::RangePolicy<Kokkos::DefaultHostExecutionSpace>(0, 1),
                       [=](int) {
                         for (const long end = cpu_us() + microseconds; cpu_us() < end;) {
                         }
                       });
}

/// Says when it is well into its second phase, for whoever wants to disturb it there.
void phases() {
  for (int step = 0; step < 500; ++step) burn("assemble", 2000);
  for (int step = 0; step < 1200; ++step) {
    if (step == 300) std::printf("solving\n"), std::fflush(stdout);
    burn("solve", 1800);
    burn("residual", 200);
  }
}

int main(int argc, char** argv) {
  const std::map<std::string, void (*)()> scenarios = {
      {"every-hook", every_hook},
      {"memory", memory},
      {"killed", [] { memory(), sleep_ms(2500), raise(SIGKILL); }},
      {"some-allocations", [] { many_allocations(20'000); }},
      {"too-many-allocations", [] { many_allocations(250'000); }},
      {"odd-frees", odd_frees},
      {"some-labels", [] { distinct_labels(10'000); }},
      {"million-labels", [] { distinct_labels(1'000'000); }},
      {"odd-labels", [] { empty_kernel("\033[31m<b>\xff=1+1"), empty_kernel(""); }},
      {"brief-kernels", brief_kernels},
      {"missing-pops", missing_pops},
      {"foreign-pop", pop_on_another_thread},
      {"extra-pop", extra_pop},
      {"untraced-device", untraced_device},
      {"fork", forked},
      {"fencing", print_fencing},
      {"tuning", tuning},
      {"similar-labels", similar_labels},
      {"phases", phases},
      {"unfinalised", [] { profiling::pushRegion("last"), std::exit(0); }},
      {"failure", [] { std::exit(3); }}};
  if (const char* tool = std::getenv("TOOL_SET_BY_PROGRAM")) setenv("KOKKOS_TOOLS_LIBS", tool, 1);
  Kokkos::initialize(argc, argv);
  scenarios.at(argv[1])();
  Kokkos::finalize();
}
