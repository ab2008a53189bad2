#include "analysis/domains/samples/kernel_time.h"

#include <algorithm>

namespace lagline::analysis {

KernelShares share_kernel_time(const KernelSigns& signs) {
  // With the calls that map and unmap its page, in a virtual machine.
  constexpr double kMostFaultS = 5e-6;
  // A tick that comes as the kernel returns is put off until it has. So each call has about the
  // same chance of one, and a long call must not be put down to the short ones.
  constexpr double kMostKernelPerReturn = 50;
  KernelShares shares{.faults_s = std::min(signs.kernel_s, signs.faults * kMostFaultS)};
  const double left_s = signs.kernel_s - shares.faults_s;
  shares.system_calls_s = std::min(left_s, signs.returns_s * kMostKernelPerReturn);
  shares.unknown_s = left_s - shares.system_calls_s;
  return shares;
}

}  // namespace lagline::analysis
