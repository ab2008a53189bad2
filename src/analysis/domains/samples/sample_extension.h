// Samples of the instruction pointer: the hot functions, and the one that an incident happened in.
#pragma once

#include "analysis/reduce/extension.h"

namespace lagline::analysis {

std::unique_ptr<Extension> make_sample_extension();
void conclude_samples(Result& result);

}  // namespace lagline::analysis
