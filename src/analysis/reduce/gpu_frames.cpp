#include "analysis/reduce/gpu_frames.h"

#include <algorithm>

namespace lagline::analysis {
namespace {

bool is_launch_stub(const Frame& frame) {
  return frame.function.find("__device_stub_") != std::string::npos;
}

bool is_cuda_runtime(const Frame& frame) {
  const std::string_view name = frame.function;
  return frame.module.starts_with("libcudart.so") || frame.file.ends_with("/cuda_runtime.h") ||
         frame.file.find("/nvtx3/") != std::string::npos || name.starts_with("__cudaLaunch") ||
         name.starts_with("cudaLaunchKernel<");
}

/// nvcc gives each kernel a host function of the same name, which a tail call may have removed.
bool is_host_side_of(const Frame& stub, const Frame& frame) {
  std::string_view name = frame.function;
  name = name.substr(0, name.find('<'));
  name.remove_prefix(name.find_last_of(": ") + 1);
  const std::string mangled = std::to_string(name.size()) + std::string(name);
  return !name.empty() && (stub.function.find(mangled) != std::string::npos ||
                           stub.function.ends_with("stub__" + std::string(name)));
}

}  // namespace

void drop_cuda_frames(std::vector<Frame>& path) {
  const auto stub = std::ranges::find_if_not(path, is_cuda_runtime);
  auto own = std::find_if_not(stub, path.end(), is_launch_stub);
  if (own != stub && own != path.end() && is_host_side_of(*stub, *own)) ++own;
  if (own != path.end()) path.erase(path.begin(), own);
}

}  // namespace lagline::analysis
