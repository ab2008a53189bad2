#include "analysis/domains/gpu/short_names.h"

#include <gtest/gtest.h>

namespace lagline::analysis {
namespace {

TEST(ShortKernelName, KeepsTheKernelAndWhatItApplies) {
  EXPECT_EQ(short_kernel_name("saxpy(float*, int)"), "saxpy");
  EXPECT_EQ(short_kernel_name("void (anonymous namespace)::scale<float, 4>(float*)"), "scale");
  EXPECT_EQ(short_kernel_name("void at::native::vectorized_elementwise_kernel<4, "
                              "at::native::CUDAFunctor_add<float>, std::array<char*, 3ul> >(int)"),
            "vectorized_elementwise_kernel<CUDAFunctor_add>");
  EXPECT_EQ(short_kernel_name("void at::native::reduce_kernel<512, 1, at::native::ReduceOp<float, "
                              "at::native::func_wrapper_t<float, at::native::sum_functor<float> > "
                              "> >(int)"),
            "reduce_kernel<sum_functor>");
  EXPECT_EQ(short_kernel_name("void at::apply<4, at::GeluCUDAKernelImpl(at::Iterator&)>(int)"),
            "apply<Gelu>");
}

TEST(ShortKernelName, LeavesOtherNamesAlone) {
  for (const char* name : {"", "triton_poi_fused_add_0", "loop fusion.3", "<(", "(>>"}) {
    EXPECT_EQ(short_kernel_name(name), name);
  }
}

}  // namespace
}  // namespace lagline::analysis
