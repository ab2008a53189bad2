// The lines of Python that launched a GPU's kernels.
#pragma once

#include "analysis/domains/gpu/gpu_process.h"

namespace lagline::analysis {

/// Shares each kernel's exact time among its lines, as the sampled launches do. `kernels` is by the
/// id of a name. Returns the paths that hold most.
std::vector<LaunchPath> share_among_lines(const GpuCatalog& gpu,
                                          std::map<uint32_t, GpuKernel>& kernels,
                                          size_t most_paths);

/// Adds one rank's lines to those of others, and keeps them in order.
void merge_lines(const std::vector<KernelLine>& own, std::vector<KernelLine>& all);

/// Once all ranks are published: gives the backward pass its line, and points the ranks' waiting
/// for a GPU's kernels at the lines that launched those.
void conclude_kernel_lines(Result& result);

}  // namespace lagline::analysis
