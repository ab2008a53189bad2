// Leaves CUDA to NVIDIA's tools that start a program and inject themselves into it. Nsight Compute
// will not even start while CUDA_INJECTION64_PATH is set.
#include <unistd.h>

#include "probes/cuda/probe.h"

namespace lagline::cuda {
namespace {

constexpr std::string_view kLeftTo = "LAGLINE_CUDA_LEFT_TO=";
/// As the entries that take the variable's place, and tell the tool's children why it is gone.
constexpr const char* kInjectingTools[] = {
    "LAGLINE_CUDA_LEFT_TO=ncu", "LAGLINE_CUDA_LEFT_TO=nsys", "LAGLINE_CUDA_LEFT_TO=nvprof",
    "LAGLINE_CUDA_LEFT_TO=compute-sanitizer", "LAGLINE_CUDA_LEFT_TO=cuda-gdb"};

void explain_absence() {
  if (const char* tool_name = std::getenv("LAGLINE_CUDA_LEFT_TO")) {
    recorder::set_source("cuda", false, Message::of("the GPU was left to %s", tool_name).view());
  }
}

void withdraw_injection(const char* replacement) {
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    if (std::string_view(*entry).starts_with("CUDA_INJECTION64_PATH=") && names_guest(*entry)) {
      *entry = const_cast<char*>(replacement);
    }
  }
  if (names_guest(std::getenv("NVTX_INJECTION64_PATH"))) unsetenv("NVTX_INJECTION64_PATH");
}

[[gnu::constructor(101)]] void make_way_for_injecting_tools() {
  for (const char* entry : kInjectingTools) {
    if (std::strcmp(entry + kLeftTo.size(), program_invocation_short_name) == 0) {
      withdraw_injection(entry);
    }
  }
  recorder::at_start(explain_absence);
}

}  // namespace
}  // namespace lagline::cuda
