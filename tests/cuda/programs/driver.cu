// The driver API alone, with a kernel that the driver compiles at run time.
#include <cuda.h>

#include "check.h"

constexpr char kPtx[] = R"(.version 7.0
.target sm_75
.address_size 64
.visible .entry bump(.param .u64 counter) {
  .reg .u64 address;
  ld.param.u64 address, [counter];
  red.add.u32 [address], 1;
  ret;
})";

int main() {
  CHECK(cuInit(0));
  CUcontext context;
  CHECK(cuDevicePrimaryCtxRetain(&context, 0));
  CHECK(cuCtxSetCurrent(context));
  CUmodule module;
  CUfunction bump;
  CHECK(cuModuleLoadData(&module, kPtx));
  CHECK(cuModuleGetFunction(&bump, module, "bump"));
  CUdeviceptr counter;
  CHECK(cuMemAlloc(&counter, 4));
  CHECK(cuMemsetD8(counter, 0, 4));
  void* arguments[] = {&counter};
  for (int i = 0; i < 30; ++i) {
    CHECK(cuLaunchKernel(bump, 2, 1, 1, 32, 1, 1, 0, nullptr, arguments, nullptr));
  }
  unsigned result = 0;
  CHECK(cuMemcpyDtoH(&result, counter, 4));
  std::printf("result %u\n", result);
}
