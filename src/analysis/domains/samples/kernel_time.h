// Most hosts let no sample be taken in the kernel. The scheduler still counts that time, and other
// things tell whose it was.
#pragma once

#include <cstddef>

namespace lagline::analysis {

/// What is known of one thread over a few hundred samples.
struct KernelSigns {
  double kernel_s = 0;
  double faults = 0;
  /// The samples of page faults, and those that fell just after a system call with their time.
  size_t fault_samples = 0;
  double returns_s = 0;
};

/// The parts add up to `KernelSigns::kernel_s`.
struct KernelShares {
  double faults_s = 0;
  double system_calls_s = 0;
  double unknown_s = 0;
};

KernelShares share_kernel_time(const KernelSigns& signs);

}  // namespace lagline::analysis
