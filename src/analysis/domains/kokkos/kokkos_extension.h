// Builds `Result::kokkos`.
#pragma once

#include "analysis/reduce/extension.h"

namespace lagline::analysis {

/// Must be published after the GPU's extension, which gives kernels their device time.
std::unique_ptr<Extension> make_kokkos_extension();

}  // namespace lagline::analysis
