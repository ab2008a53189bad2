// The ways by which a tool's calls of CUPTI reach the probe: the loader's binding, and dlsym.
//
// The driver admits only the first copy of CUPTI that a process uses, even after that has been
// finalized. So that copy serves all, also a tool that has brought its own, as Triton's Proton
// does.
#pragma once

namespace lagline::cuda {

/// The handle of the copy that serves the process. Null until one is chosen.
void* serving_cupti();
/// Does nothing if one is chosen already.
void choose_serving_cupti(void* library);

}  // namespace lagline::cuda
