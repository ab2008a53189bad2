#include "symbols/function_name.h"

#include <gtest/gtest.h>

namespace lagline::symbols {
namespace {

TEST(FunctionName, IsWhatTheProgrammerWrote) {
  EXPECT_EQ(function_name("main"), "main");
  EXPECT_EQ(function_name("solve.constprop.0"), "solve");
  EXPECT_EQ(function_name("memcpy@@GLIBC_2.14"), "memcpy");
  EXPECT_EQ(function_name("__fft_scalar_MOD_cfft3d"), "fft_scalar::cfft3d");
  EXPECT_EQ(function_name("_ZN9LAMMPS_NS6Verlet3runEi"), "LAMMPS_NS::Verlet::run");
  EXPECT_EQ(function_name("_ZN12_GLOBAL__N_14stepEPFviE.cold"), "(anonymous namespace)::step");
  EXPECT_EQ(function_name("_Z5applyIifEvT_T0_"), "apply<int, float>");
  EXPECT_EQ(function_name("_ZNK4GridclEii"), "Grid::operator()");
  EXPECT_EQ(function_name("_ZNK4GridltERKS_"), "Grid::operator<");
  EXPECT_EQ(function_name("_Znonsense"), "_Znonsense");
}

}  // namespace
}  // namespace lagline::symbols
