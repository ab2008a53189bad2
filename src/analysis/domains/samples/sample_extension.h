// Sampled stacks: the call tree, the hot functions, and the one in which time was lost.
#pragma once

#include "analysis/reduce/extension.h"

namespace lagline::analysis {

std::unique_ptr<Extension> make_sample_extension();
void conclude_samples(Result& result);

}  // namespace lagline::analysis
