#pragma once

#include "analysis/model/profile.h"

namespace lagline::analysis {

/// Takes the frames of nvcc's launch stubs and of the CUDA runtime and NVTX off the inner end of a
/// CUDA call's path, so that it starts at the line that the programmer wrote.
void drop_cuda_frames(std::vector<Frame>& path);

}  // namespace lagline::analysis
