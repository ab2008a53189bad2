// The front of a GPU simulator: it stands in for the CUDA runtime, takes a program's fatbins and
// kernels as they are registered, and fetches a kernel's code when it is first launched. Where a
// simulator would run that code, this prints what it is.
//
//   nvcc -cudart shared app.cu -o app
//   SHIM_ARCH=sm_90 LD_PRELOAD=libfatbin_shim.so ./app
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>

#include "fatbin/binary.h"
#include "fatbin/names.h"

namespace fatbin = lagline::fatbin;

/// The runtime's `dim3`.
struct Extent {
  unsigned x, y, z;
};

namespace {

// Values of `cudaError_t`.
constexpr int kSuccess = 0;
constexpr int kInvalidDeviceFunction = 98;
constexpr int kInvalidKernelImage = 200;
constexpr int kNoKernelImageForDevice = 209;

struct Function {
  const fatbin::Binary* binary;
  std::string symbol;
};

struct Registry {
  std::mutex mutex;
  /// By the address of the host stub, which is how a launch names its kernel.
  std::map<const void*, Function> functions;
};

/// Never destroyed: fatbins are unregistered from exit handlers, in no order that we control.
Registry& registry() {
  static auto* instance = new Registry;
  return *instance;
}

/// What stands between <<< and >>>.
struct Configuration {
  Extent grid, block;
  size_t shared_bytes;
  void* stream;
};
thread_local std::vector<Configuration> configurations;

unsigned simulated_sm() {
  const char* text = std::getenv("SHIM_ARCH");
  if (const auto arch = fatbin::parse_arch(text == nullptr ? "sm_90" : text)) return arch->sm;
  throw std::runtime_error("SHIM_ARCH must be an architecture such as sm_90");
}

int launch(const Function& function) {
  const std::string name = fatbin::printable(fatbin::demangle(function.symbol));
  // After the registered container come those from before a device link, if there was one.
  for (const fatbin::Container& container : function.binary->containers()) {
    const fatbin::Image* image = fatbin::best_image(container, simulated_sm());
    if (image == nullptr) continue;
    const std::string_view code = function.binary->code(*image);
    for (const fatbin::Kernel& kernel : function.binary->kernels(*image)) {
      if (kernel.symbol != function.symbol) continue;
      std::fprintf(stderr, "shim: %s from %s %s of %zu bytes\n", name.c_str(),
                   to_string(image->arch).c_str(), kernel.resources ? "cubin" : "PTX", code.size());
      return kSuccess;
    }
  }
  std::fprintf(stderr, "shim: %s has no code for sm_%u\n", name.c_str(), simulated_sm());
  return kNoKernelImageForDevice;
}

}  // namespace

extern "C" {

void* __cudaRegisterFatBinary(void* wrapper) {
  try {
    return new fatbin::Binary(fatbin::Binary::from_registration(wrapper));
  } catch (const fatbin::Error& error) {
    std::fprintf(stderr, "shim: %s\n", error.what());
    return nullptr;
  }
}

void __cudaUnregisterFatBinary(void* handle) {
  const std::unique_ptr<fatbin::Binary> binary(static_cast<fatbin::Binary*>(handle));
  if (!binary) return;
  const std::lock_guard lock(registry().mutex);
  std::erase_if(registry().functions,
                [&](const auto& entry) { return entry.second.binary == binary.get(); });
  size_t images = 0;
  for (const fatbin::Container& container : binary->containers()) images += container.images.size();
  std::fprintf(stderr, "shim: unpacked %zu of %zu images\n", binary->unpack_count(), images);
}

void __cudaRegisterFunction(void* handle, const void* host_stub, char*, const char* symbol, int,
                            void*, void*, void*, void*, int*) {
  if (handle == nullptr) return;
  const std::lock_guard lock(registry().mutex);
  registry().functions[host_stub] = {static_cast<fatbin::Binary*>(handle), symbol};
}

// The real runtime must not see the shim's handles, so it answers these too.
void __cudaRegisterFatBinaryEnd(void*) {}
void __cudaRegisterVar(void*, char*, char*, const char*, int, size_t, int, int) {}
void __cudaRegisterManagedVar(void*, void**, char*, const char*, int, size_t, int, int) {}
char __cudaInitModule(void*) { return 1; }

unsigned __cudaPushCallConfiguration(Extent grid, Extent block, size_t shared_bytes, void* stream) {
  configurations.push_back({grid, block, shared_bytes, stream});
  return kSuccess;
}

int __cudaPopCallConfiguration(Extent* grid, Extent* block, size_t* shared_bytes, void** stream) {
  if (configurations.empty()) return kInvalidDeviceFunction;
  const Configuration last = configurations.back();
  configurations.pop_back();
  *grid = last.grid;
  *block = last.block;
  *shared_bytes = last.shared_bytes;
  *stream = last.stream;
  return kSuccess;
}

int cudaLaunchKernel(const void* host_stub, Extent, Extent, void**, size_t, void*) {
  const std::lock_guard lock(registry().mutex);
  const auto function = registry().functions.find(host_stub);
  if (function == registry().functions.end()) return kInvalidDeviceFunction;
  try {
    return launch(function->second);
  } catch (const std::runtime_error& error) {
    std::fprintf(stderr, "shim: %s\n", error.what());
    return kInvalidKernelImage;
  }
}

// From CUDA 13, a launch first trades its stub for a handle. Here the stub is the handle.
int __cudaGetKernel(const void** kernel, const void* host_stub) {
  *kernel = host_stub;
  return kSuccess;
}

int __cudaLaunchKernel(const void* kernel, Extent grid, Extent block, void** arguments,
                       size_t shared_bytes, void* stream) {
  return cudaLaunchKernel(kernel, grid, block, arguments, shared_bytes, stream);
}

}  // extern "C"
